// Fuzzes JPEG decoding and resizing. An input is bytes that choose the options, the crop and the
// size, and then a recipe for a JPEG. libjpeg gives the fuzzer no coverage to follow, so it would
// seldom get past the header if the input were the JPEG itself.
#include "fuzz/harness.h"
#include "image/jpeg.h"
#include "image/resize_kernels.h"

namespace tfrio::fuzz {
namespace {

using image::Crop;
using image::Shape;

// Larger images take time and show nothing new.
constexpr size_t kMostPixels = 1 << 17;

// In a block of just its size, so that AddressSanitizer sees any overrun.
struct Picture {
  explicit Picture(Shape form, uint8_t fill = 0)
      : shape(form), values(form.height * form.row_size(), fill) {}

  image::Pixels pixels() { return {values.data(), shape}; }
  bool operator==(const Picture&) const = default;

  Shape shape;
  std::vector<uint8_t> values;
};

struct Choices {
  explicit Choices(Bytes& input) {
    for (uint8_t& byte : bytes) byte = take_byte(input);
  }

  image::JpegDecoding options() const {
    const size_t ratio = bytes[0] & 4 ? 1 << (bytes[0] >> 3 & 3) : 1;
    return {(bytes[0] & 1) != 0, (bytes[0] & 2) == 0, ratio};
  }
  size_t channels() const { return bytes[0] & 32 ? 1 : 3; }

  Crop crop_of(Shape shape) const {
    const size_t top = shape.height * bytes[1] / 256, left = shape.width * bytes[2] / 256;
    const size_t rows = shape.height - top, columns = shape.width - left;
    return {top, left, rows - rows * bytes[3] / 256, columns - columns * bytes[4] / 256};
  }
  Shape size(size_t channels) const { return {bytes[5] % 80 + 1u, bytes[6] % 80 + 1u, channels}; }

  std::array<uint8_t, 7> bytes;
};

void compare_resize_kernels(Bytes input, const Choices& choices) {
  const Shape shape{choices.bytes[1] % 40 + 1u, choices.bytes[2] + 1u, choices.bytes[0] % 4 + 1u};
  image::Canvas canvas(shape);
  for (size_t y = 0; y < shape.height; ++y) {
    std::fill_n(canvas.pixels().row(y), shape.row_size(), 255);
    copy_bytes(take(input, shape.row_size()), canvas.pixels().row(y));
  }
  const Crop crop = choices.crop_of(shape);
  canvas.crop(crop);
  const auto resized = [&](const image::Kernel& kernel) {
    Picture out(choices.size(shape.channels));
    resize(kernel, canvas, {0, 1.0 * crop.height}, {0, 1.0 * crop.width}, out.pixels());
    return out;
  };
  const Picture expected = resized(image::kPortable);
  for (const image::Kernel& kernel : image::supported_kernels()) {
    require(resized(kernel) == expected, "the resize kernels agree");
  }
}

void decode(Bytes jpeg, const Choices& choices) try {
  const image::JpegDecoding options = choices.options();
  const Shape stored = image::jpeg_shape(jpeg);
  if (stored.height * stored.width > kMostPixels) return;
  const size_t channels = stored.channels == 4 ? 4 : choices.channels(), ratio = options.ratio;
  const Shape shape{(stored.height + ratio - 1) / ratio, (stored.width + ratio - 1) / ratio,
                    channels};
  const Crop crop = choices.crop_of(shape);
  const auto decoded = [&](Crop part, Shape size, uint8_t fill) {
    Picture out(size, fill);
    decode_jpeg(jpeg, part, out.pixels(), options);
    return out;
  };
  require(decoded(crop, choices.size(channels), 0) == decoded(crop, choices.size(channels), 255),
          "every pixel of the result is written");

  const Picture part = decoded(crop, {crop.height, crop.width, channels}, 0);
  Picture whole = decoded({0, 0, shape.height, shape.width}, shape, 255), expected(part.shape);
  whole.pixels().cropped(crop).copy_to(expected.pixels());
  require(part == expected, "a crop holds the pixels that the whole image has there");
} catch (const image::JpegError&) {
}

// The recipe is a height, a width and a kind. Each three bytes after them change one of the file's.
std::vector<uint8_t> make_jpeg(Bytes recipe) {
  const size_t height = take_byte(recipe) + 1, width = take_byte(recipe) + 1;
  const uint8_t kind = take_byte(recipe);
  Picture picture({height, width, kind & 1 ? 1u : 3u});
  for (size_t i = 0; i < picture.values.size(); ++i) picture.values[i] = i * i / 1021;
  const Buffer sound = encode_jpeg(picture.pixels(), {30, (kind & 2) != 0, (kind & 4) != 0, true});

  std::vector<uint8_t> jpeg(sound.data(), sound.end());
  const size_t frame = as_text(jpeg).find(kind & 4 ? "\xff\xc2" : "\xff\xc0");
  while (recipe.size() >= 3) {
    const uint8_t page = take_byte(recipe), offset = take_byte(recipe);
    // Half of the changes go to the frame's header, which has the size and the subsampling.
    const size_t position = page % 2 ? page / 2 * 256 + offset : frame + offset % 19;
    jpeg[position % jpeg.size()] = take_byte(recipe);
  }
  return jpeg;
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string choices("\0\5\5\5\5\20\20", 7);
  std::vector<std::string> inputs;
  for (char kind = 0; kind < 8; ++kind) {
    inputs.push_back(choices + "\x90\xa0" + kind);
    // Other sampling factors, and a lower image so that there are enough blocks.
    for (const char factors : {0x12, 0x21, 0x31, 0x14}) {
      inputs.push_back(choices + "\x40\x30" + kind + "\2\6\21" + "\2\13" + factors);
    }
  }
  return inputs;
}

void test_one(Bytes input) {
  const Choices choices(input);
  compare_resize_kernels(input, choices);
  decode(make_jpeg(input), choices);
}

}  // namespace tfrio::fuzz
