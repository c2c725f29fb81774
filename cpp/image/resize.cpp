#include "image/resize.h"

#include <cmath>

#include "base/cpu.h"
#include "image/resize_kernels.h"

namespace tfrio::image {
namespace {

// A weight fits 16 bits, and a weighted sum of bytes 32.
constexpr int kLeastBits = 14, kMostBits = 22;

size_t padded(size_t count) {
  return (count + Filter::kGroup - 1) / Filter::kGroup * Filter::kGroup;
}

Interval whole(size_t length) { return {0, static_cast<double>(length)}; }

void portable_across(Pixels from, const Filter& filter, Pixels to) {
  const size_t channels = to.shape.channels;
  for (size_t y = 0; y < to.shape.height; ++y) {
    uint8_t* out = to.row(y);
    for (size_t x = 0; x < to.shape.width; ++x) {
      const int16_t* weights = filter.weights_of(x);
      const uint8_t* in = from.row(y) + filter.first_input[x] * channels;
      for (size_t channel = 0; channel < channels; ++channel) {
        int32_t sum = filter.half();
        for (size_t tap = 0; tap < filter.taps; ++tap) {
          sum += weights[tap] * in[tap * channels + channel];
        }
        *out++ = sum >> filter.bits;
      }
    }
  }
}

void portable_down(Pixels from, const Filter& filter, Pixels to) {
  std::vector<int32_t> sums(to.shape.row_size());
  for (size_t y = 0; y < to.shape.height; ++y) {
    std::ranges::fill(sums, filter.half());
    for (size_t tap = 0; tap < filter.taps; ++tap) {
      const uint8_t* in = from.row(filter.first_input[y] + tap);
      const int16_t weight = filter.weights_of(y)[tap];
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * in[i];
    }
    std::ranges::transform(sums, to.row(y), [&](int32_t sum) { return sum >> filter.bits; });
  }
}

const Kernel& chosen_kernel() {
  static const Kernel chosen = cpu::choose(supported_kernels());
  return chosen;
}

}  // namespace

const Kernel kPortable{"portable", portable_across, portable_down};

Filter::Filter(size_t inputs, Interval interval, size_t outputs) {
  const double step = interval.length / outputs, radius = std::max(step, 1.0);
  taps = std::min<size_t>(std::ceil(2 * radius), inputs);
  padded_taps = padded(taps);
  // The weights of a wider filter are smaller, which leaves room for more bits.
  bits = std::min(kLeastBits + std::ilogb(radius), kMostBits);
  first_input.resize(padded(outputs));
  weights.resize(first_input.size() * padded_taps);

  std::vector<double> running_sums(taps);
  for (size_t output = 0; output < outputs; ++output) {
    const double center = interval.start + (output + 0.5) * step;
    const size_t first = std::clamp<double>(center - radius + 0.5, 0, inputs - taps);
    double sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      sum += std::max(radius - std::abs(first + tap + 0.5 - center), 0.0);
      running_sums[tap] = sum;
    }
    // Rounding the running sums makes the weights add up exactly, so a flat area stays as it is.
    const double unit = (1 << bits) / sum;
    int32_t given = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      const int32_t due = running_sums[tap] * unit + 0.5;
      weights[output * padded_taps + tap] = due - std::exchange(given, due);
    }
    first_input[output] = first;
  }
}

std::vector<Kernel> supported_kernels() {
  std::vector<Kernel> kernels{kPortable};
#if defined(__x86_64__)
  if (cpu::features().avx2) kernels.push_back(kAvx2);
  if (cpu::features().avx512) kernels.push_back(kAvx512);
#elif defined(__aarch64__)
  kernels.push_back(kNeon);
#endif
  return kernels;
}

void resize(const Kernel& kernel, const Canvas& from, Interval rows, Interval columns, Pixels to) {
  const Shape shape = from.pixels().shape;
  const Filter across(shape.width, columns, to.shape.width);
  const Filter down(shape.height, rows, to.shape.height);
  // Rows come first, as in Pillow, unless the image between the passes would dwarf the other two.
  constexpr size_t kMostGrowth = 16;
  if (to.shape.width / shape.width < kMostGrowth || shape.height / to.shape.height < kMostGrowth) {
    const Canvas between({shape.height, to.shape.width, shape.channels});
    kernel.across(from.pixels(), across, between.pixels());
    kernel.down(between.pixels(), down, to);
  } else {
    const Canvas between({to.shape.height, shape.width, shape.channels}), resized(to.shape);
    kernel.down(from.pixels(), down, between.pixels());
    kernel.across(between.pixels(), across, resized.pixels());
    resized.pixels().copy_to(to);
  }
}

void resize(const Canvas& from, Interval rows, Interval columns, Pixels to) {
  resize(chosen_kernel(), from, rows, columns, to);
}

void resize(Pixels from, Pixels to) {
  const Canvas copy(from.shape);
  from.copy_to(copy.pixels());
  resize(copy, whole(from.shape.height), whole(from.shape.width), to);
}

std::string_view kernel_name() { return chosen_kernel().name; }

}  // namespace tfrio::image
