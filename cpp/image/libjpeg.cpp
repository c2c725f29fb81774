#include <csetjmp>
#include <cstdio>
// libjpeg's headers need those above, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/cpu.h"
#include "image/jpeg.h"
#include "image/resize.h"

namespace tfrio::image {
namespace {

// Turns libjpeg's errors into exceptions, along with its warnings that pixels are lost. Its other
// warnings are about quirks, such as padding between segments.
class Errors : public jpeg_error_mgr {
 public:
  Errors() {
    jpeg_std_error(this);
    error_exit = [](j_common_ptr info) { std::longjmp(static_cast<Errors*>(info->err)->exit_, 1); };
    emit_message = [](j_common_ptr info, int level) {
      if (level < 0 && loses_pixels(info->err->msg_code)) info->err->error_exit(info);
    };
  }

  // Every call into libjpeg goes through here. An error jumps out of `call`, which therefore must
  // own nothing that has a destructor.
  template <typename Call>
  void guard(Call call) {
    if (setjmp(exit_)) raise();
    call();
  }

 private:
  static bool loses_pixels(int code) {
    return code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
#ifdef D_ARITH_CODING_SUPPORTED
           code == JWRN_ARITH_BAD_CODE ||
#endif
           code == JWRN_MUST_RESYNC || code == JWRN_BOGUS_PROGRESSION;
  }

  [[noreturn]] void raise() {
    if (msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    jpeg_common_struct info{};
    info.err = this;
    char message[JMSG_LENGTH_MAX];
    format_message(&info, message);
    throw JpegError(message);
  }

  std::jmp_buf exit_;
};

// Owns one of libjpeg's two main structures.
template <typename Info>
struct Session : Info {
  Session() : Info{} { this->err = &errors; }
  Session(const Session&) = delete;
  ~Session() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<Info*>(this))); }

  Errors errors;
};

size_t divide_up(size_t length, size_t by) { return (length + by - 1) / by; }

J_COLOR_SPACE color_space(size_t channels) {
  return channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
}

class Decoder {
 public:
  explicit Decoder(Bytes jpeg) {
    info_.errors.guard([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, jpeg.data(), jpeg.size());
      jpeg_read_header(&info_, TRUE);
    });
  }

  Shape shape() const {
    return {info_.image_height, info_.image_width, static_cast<size_t>(info_.num_components)};
  }

  // The most that the DCT can shrink `crop` by and leave the wanted size. Only powers of two have
  // vector code.
  size_t shrinkage_for(Crop crop, Shape wanted) const {
    // Shrunk pixels straddle the crop's edge, which would show if there were few of them.
    constexpr size_t kLeastSide = 64;
    const size_t most = std::min(crop.height / std::max(wanted.height, kLeastSide),
                                 crop.width / std::max(wanted.width, kLeastSide));
    // libjpeg makes up for subsampled colour by shrinking it less, but only on both axes alike.
    const bool is_uneven = info_.max_h_samp_factor != info_.max_v_samp_factor;
    return std::bit_floor(std::clamp<size_t>(is_uneven ? most / 2 : most, 1, DCTSIZE));
  }

  void start(size_t channels, size_t shrinkage, const JpegDecoding& options) {
    // Decoding stops below the crop. A cut file is to be an error wherever the crop lies.
    const Bytes scans{info_.src->next_input_byte, info_.src->bytes_in_buffer};
    if (as_text(scans).rfind("\xff\xd9") == std::string_view::npos) {
      throw JpegError("Premature end of JPEG file");
    }
    const bool is_cmyk = channels == 4 && info_.num_components == 4;
    info_.out_color_space = is_cmyk ? JCS_CMYK : color_space(channels);
    info_.scale_denom = shrinkage;
    info_.dct_method = options.fast_dct ? JDCT_IFAST : JDCT_ISLOW;
    info_.do_fancy_upsampling = options.fancy_upsampling;
    progress_.progress_monitor = limit_scans;
    info_.progress = &progress_;
    info_.errors.guard([&] { jpeg_start_decompress(&info_); });
    check_scans();
    if (info_.output_height != divide_up(info_.image_height, shrinkage) ||
        info_.output_width != divide_up(info_.image_width, shrinkage)) {
      throw JpegError("this kind of JPEG cannot be shrunk");
    }
  }

  size_t width() const { return info_.output_width; }

  // Reads the rows from `top` on that fill `to`, which is `width()` wide.
  void read_rows(size_t top, Pixels to) {
    info_.errors.guard([&] {
      if (top > 0) jpeg_skip_scanlines(&info_, top);
      for (size_t y = 0; y < to.shape.height; ++y) {
        to.prefetch_below(y);
        JSAMPROW row = to.row(y);
        if (jpeg_read_scanlines(&info_, &row, 1) != 1) ERREXIT(&info_, JERR_INPUT_EOF);
      }
    });
  }

  Canvas read(Crop crop) {
    // Upsampled colour depends on the pixels beside it, and libjpeg takes the edge of the columns
    // that it decodes for the image's.
    constexpr size_t kMargin = 4;
    // With a sampling factor over 2, libjpeg-turbo 2 leaves colour unset in cropped, shrunk rows.
    const bool reads_whole_rows = std::max(info_.max_h_samp_factor, info_.max_v_samp_factor) > 2;
    const size_t margin = reads_whole_rows ? width() : kMargin;
    JDIMENSION left = crop.left - std::min(crop.left, margin);
    JDIMENSION columns = std::min(crop.left + crop.width + margin, width()) - left;
    if (columns < width()) info_.errors.guard([&] { jpeg_crop_scanline(&info_, &left, &columns); });
    Canvas canvas({crop.height, columns, static_cast<size_t>(info_.output_components)});
    read_rows(crop.top, canvas.pixels());
    canvas.crop({0, crop.left - left, crop.height, crop.width});
    return canvas;
  }

 private:
  // A scan of a few bytes can cost a pass over the whole image. Real files have about ten.
  static void limit_scans(j_common_ptr info) {
    constexpr int kMostScans = 500;
    if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > kMostScans) {
      ERREXIT1(info, JERR_BAD_SCAN_SCRIPT, kMostScans);
    }
  }

  // libjpeg says nothing of a file that ends between two scans. By now it has read all of those.
  void check_scans() const {
    for (int i = 0; i < info_.num_components; ++i) {
      const bool is_coarse = info_.progressive_mode &&
                             std::ranges::any_of(info_.coef_bits[i], [](int bits) { return bits; });
      if (is_coarse || !info_.comp_info[i].quant_table) throw JpegError("the JPEG lacks scans");
    }
  }

  Session<jpeg_decompress_struct> info_;
  jpeg_progress_mgr progress_{};
};

// Collects what the encoder writes.
class Destination : public jpeg_destination_mgr {
 public:
  explicit Destination(size_t expected_size) : jpeg_destination_mgr{}, output_(expected_size) {
    init_destination = [](j_compress_ptr info) { of(info).offer_room(); };
    empty_output_buffer = [](j_compress_ptr info) -> boolean {
      if (!of(info).grow()) ERREXIT1(info, JERR_OUT_OF_MEMORY, 0);
      return TRUE;
    };
    term_destination = [](j_compress_ptr info) {
      of(info).output_.commit_to(info->dest->next_output_byte);
    };
  }

  Buffer take() { return std::move(output_); }

 private:
  static Destination& of(j_compress_ptr info) { return *static_cast<Destination*>(info->dest); }

  void offer_room() {
    next_output_byte = output_.end();
    free_in_buffer = output_.room();
  }

  // No exception may pass through libjpeg.
  bool grow() try {
    output_.commit(output_.room());
    output_.reserve(1);
    offer_room();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  Buffer output_;
};

}  // namespace

bool uses_libjpeg() { return !cpu::is_requested("pillow"); }

Shape jpeg_shape(Bytes jpeg) { return Decoder(jpeg).shape(); }

void decode_jpeg(Bytes jpeg, Crop crop, Pixels to, const JpegDecoding& options) {
  if (!std::has_single_bit(options.ratio) || options.ratio > DCTSIZE) {
    throw std::invalid_argument("the ratio must be 1, 2, 4 or 8");
  }
  Decoder decoder(jpeg);
  const Shape shape = decoder.shape();
  crop.check_within(divide_up(shape.height, options.ratio), divide_up(shape.width, options.ratio));
  if (to.shape.channels == 2 || to.shape.channels > 4) {
    throw std::invalid_argument("a JPEG decodes to 1, 3 or 4 channels");
  }
  const size_t shrinkage = options.ratio == 1 ? decoder.shrinkage_for(crop, to.shape) : 1;
  decoder.start(to.shape.channels, options.ratio * shrinkage, options);

  if (crop.height == to.shape.height && crop.width == to.shape.width) {
    if (crop.width == decoder.width()) return decoder.read_rows(crop.top, to);
    return decoder.read(crop).pixels().copy_to(to);
  }
  // The shrunk pixels that the crop touches, and where it lies within them.
  const size_t top = crop.top / shrinkage, left = crop.left / shrinkage;
  const Canvas touched =
      decoder.read({top, left, divide_up(crop.top + crop.height, shrinkage) - top,
                    divide_up(crop.left + crop.width, shrinkage) - left});
  const double scale = 1.0 / shrinkage;
  resize(touched, {crop.top * scale - top, crop.height * scale},
         {crop.left * scale - left, crop.width * scale}, to);
}

Buffer encode_jpeg(Pixels pixels, const JpegEncoding& options) {
  const Shape shape = pixels.shape;
  if (shape.channels != 1 && shape.channels != 3) {
    throw std::invalid_argument("a JPEG is made of 1 or 3 channels");
  }
  constexpr size_t kHeaderSize = 1024, kUsualCompression = 4;
  Destination destination(kHeaderSize + shape.height * shape.row_size() / kUsualCompression);
  Session<jpeg_compress_struct> info;
  info.errors.guard([&] {
    jpeg_create_compress(&info);
    info.dest = &destination;
    info.image_height = std::min<size_t>(shape.height, JPEG_MAX_DIMENSION + 1);
    info.image_width = std::min<size_t>(shape.width, JPEG_MAX_DIMENSION + 1);
    info.input_components = shape.channels;
    info.in_color_space = color_space(shape.channels);
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, options.quality, TRUE);
    if (!options.subsample) info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
    if (options.progressive) jpeg_simple_progression(&info);
    info.optimize_coding = options.optimize;
    info.density_unit = options.density_unit;
    info.X_density = options.x_density;
    info.Y_density = options.y_density;

    jpeg_start_compress(&info, TRUE);
    for (size_t y = 0; y < shape.height; ++y) {
      pixels.prefetch_below(y);
      JSAMPROW row = pixels.row(y);
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  return destination.take();
}

}  // namespace tfrio::image
