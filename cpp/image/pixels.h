// Images in memory: rows of pixels, with one byte for each channel.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "base/buffer.h"

namespace tfrio::image {

struct Shape {
  size_t height, width, channels;

  size_t row_size() const { return width * channels; }
  bool operator==(const Shape&) const = default;
};

struct Crop {
  size_t top, left, height, width;

  void check_within(size_t rows, size_t columns) const {
    if (height == 0 || top > rows || height > rows - top || width == 0 || left > columns ||
        width > columns - left) {
      throw std::invalid_argument("the crop is empty or reaches outside the image");
    }
  }
};

// The largest middle part of `image` that has the proportions of `wanted`.
inline Crop middle_crop(Shape image, Shape wanted) {
  const auto scaled = [](size_t length, size_t times, size_t over) {
    return std::max<size_t>((length * times + over / 2) / over, 1);
  };
  const size_t height = std::min(image.height, scaled(image.width, wanted.height, wanted.width));
  const size_t width = std::min(image.width, scaled(image.height, wanted.width, wanted.height));
  return {(image.height - height) / 2, (image.width - width) / 2, height, width};
}

// A view of someone else's memory.
struct Pixels {
  uint8_t* data;
  Shape shape;
  size_t stride = shape.row_size();

  uint8_t* row(size_t y) const { return data + y * stride; }

  // For a pass that is at row `y`. An image outgrows the nearer caches, and the processor's own
  // prefetching does not keep up with work on several rows at once.
  void prefetch_below(size_t y) const {
    constexpr size_t kRowsAhead = 4, kCacheLine = 64;
    if (y + kRowsAhead >= shape.height) return;
    for (size_t x = 0; x < shape.row_size(); x += kCacheLine) {
      __builtin_prefetch(row(y + kRowsAhead) + x);
    }
  }

  Pixels cropped(Crop crop) const {
    return {row(crop.top) + crop.left * shape.channels,
            {crop.height, crop.width, shape.channels},
            stride};
  }

  void copy_to(Pixels to) const {
    for (size_t y = 0; y < shape.height; ++y) copy_bytes({row(y), shape.row_size()}, to.row(y));
  }
};

// Uninitialised pixels with spare bytes after each row, which vector kernels may read and write.
class Canvas {
 public:
  static constexpr size_t kSpareBytes = 64;

  explicit Canvas(Shape shape)
      : memory_(shape.height * (shape.row_size() + kSpareBytes)),
        pixels_{memory_.data(), shape, shape.row_size() + kSpareBytes} {}

  Pixels pixels() const { return pixels_; }

  // Keeps only this part in view.
  void crop(Crop crop) { pixels_ = pixels_.cropped(crop); }

 private:
  Buffer memory_;
  Pixels pixels_;
};

}  // namespace tfrio::image
