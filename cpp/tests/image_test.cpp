#include <doctest.h>

#include <cmath>
#include <random>

#include "image/jpeg.h"
#include "image/resize_kernels.h"
#include "tests/guarded.h"

namespace tfrio::image {
namespace {

using Values = std::vector<uint8_t>;

Canvas noise(Shape shape, std::mt19937& random) {
  Canvas canvas(shape);
  for (size_t y = 0; y < shape.height; ++y) {
    std::generate_n(canvas.pixels().row(y), shape.row_size(), std::ref(random));
  }
  return canvas;
}

// The output ends at a guard page, so a kernel that writes past it crashes.
Values resized(const Kernel& kernel, const Canvas& from, Interval rows, Interval columns,
               Shape to) {
  const Values zeros(to.height * to.row_size());
  test::Guarded<uint8_t> memory(zeros.size());
  const std::span<uint8_t> out = memory.before_guard(zeros);
  resize(kernel, from, rows, columns, {out.data(), to});
  return {out.begin(), out.end()};
}

Values resized(const Kernel& kernel, const Canvas& from, Shape to) {
  const Shape shape = from.pixels().shape;
  return resized(kernel, from, {0, 1.0 * shape.height}, {0, 1.0 * shape.width}, to);
}

}  // namespace

TEST_CASE("every resize kernel gives the portable one's pixels") {
  std::mt19937 random(1);
  const auto side = [&] { return 1 + random() % (1 + random() % 70); };
  for (int round = 0; round < 400; ++round) {
    const size_t channels = 1 + round % 4;
    const Shape from{side(), side(), channels}, to{side(), side(), channels};
    const Canvas canvas = noise(from, random);
    const double inset = round % 3 * 0.125;
    const Interval rows{inset, from.height - 2 * inset}, columns{2 * inset, from.width - 2 * inset};
    const Values expected = resized(kPortable, canvas, rows, columns, to);
    for (const Kernel& kernel : supported_kernels()) {
      INFO(std::string(kernel.name), " in round ", round);
      REQUIRE(resized(kernel, canvas, rows, columns, to) == expected);
    }
  }
}

TEST_CASE("a resize interpolates when it grows and averages when it shrinks") {
  const Canvas ramp({1, 4, 1});
  std::ranges::copy(Values{0, 80, 160, 240}, ramp.pixels().data);
  for (const Kernel& kernel : supported_kernels()) {
    CHECK(resized(kernel, ramp, {1, 8, 1}) == Values{0, 20, 60, 100, 140, 180, 220, 240});
    CHECK(resized(kernel, ramp, {1, 4, 1}) == Values{0, 80, 160, 240});
    CHECK(resized(kernel, ramp, {2, 2, 1}) == Values{57, 183, 57, 183});
  }
}

TEST_CASE("white stays white between any two shapes") {
  const Shape shapes[] = {{1, 1, 3}, {3000, 1, 3}, {1, 3000, 3}, {37, 41, 3}};
  for (const Shape from : shapes) {
    const Canvas white(from);
    for (size_t y = 0; y < from.height; ++y)
      std::fill_n(white.pixels().row(y), from.row_size(), 255);
    for (const Shape to : shapes) {
      const Values found = resized(supported_kernels().back(), white, to);
      CHECK(found == Values(found.size(), 255));
    }
  }
}

TEST_CASE("a JPEG is read within its bytes, and a cut one is an error") {
  if (!uses_libjpeg()) return;
  std::mt19937 random(2);
  const Shape shape{40, 50, 3};
  const Buffer jpeg = encode_jpeg(noise(shape, random).pixels(), {});
  test::Guarded<uint8_t> memory(jpeg.size());
  const Canvas out({7, 9, 3});
  CHECK(jpeg_shape(jpeg.bytes()) == shape);
  CHECK_NOTHROW(decode_jpeg(memory.before_guard(jpeg.bytes()), {9, 9, 31, 41}, out.pixels()));
  CHECK_THROWS_AS(decode_jpeg(jpeg.bytes(), {9, 9, 32, 41}, out.pixels()), std::invalid_argument);
  for (size_t size = 0; size < jpeg.size() - 2; size += 13) {
    const Bytes cut = memory.before_guard(jpeg.bytes().first(size));
    CHECK_THROWS_AS(decode_jpeg(cut, {9, 9, 31, 41}, out.pixels()), JpegError);
  }
}

}  // namespace tfrio::image
