// The ways to run the two passes of a resize. They all give the same results.
#pragma once

#include <array>
#include <vector>

#include "image/resize.h"

namespace tfrio::image {

// For each output along one axis, the weights of `taps` neighbouring inputs.
struct Filter {
  // Kernels take this many taps, and make this many outputs, at a time. Zeros pad both.
  static constexpr size_t kGroup = 4;

  Filter(size_t inputs, Interval interval, size_t outputs);

  const int16_t* weights_of(size_t output) const { return &weights[output * padded_taps]; }
  int32_t half() const { return 1 << (bits - 1); }

  size_t taps, padded_taps;
  int bits;  // An output's weights add up to 2^bits.
  std::vector<size_t> first_input;
  std::vector<int16_t> weights;
};

struct Kernel {
  std::string_view name;
  // Resizes each row. Both arguments are views of a Canvas, since it uses the spare bytes.
  void (*across)(Pixels from, const Filter& filter, Pixels to);
  // Resizes each column.
  void (*down)(Pixels from, const Filter& filter, Pixels to);
};

// Those that this CPU runs, from the portable one to the fastest.
std::vector<Kernel> supported_kernels();

void resize(const Kernel& kernel, const Canvas& from, Interval rows, Interval columns, Pixels to);

extern const Kernel kPortable;
extern const Kernel kAvx2, kAvx512;  // x86-64
extern const Kernel kNeon;           // ARMv8

// For a byte shuffle: picks `pick(i)` for byte i.
template <typename Pick>
std::array<uint8_t, 16> byte_shuffle(Pick pick) {
  std::array<uint8_t, 16> indices;
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = pick(i);
  return indices;
}

// Closes the gaps in four pixels of four bytes each.
inline std::array<uint8_t, 16> packing_shuffle(size_t channels) {
  return byte_shuffle([=](size_t i) { return i / channels * 4 + i % channels; });
}

}  // namespace tfrio::image
