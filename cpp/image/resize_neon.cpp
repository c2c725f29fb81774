// Resizing with NEON, which every ARMv8 CPU has.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "image/resize_kernels.h"

namespace tfrio::image {
namespace {

inline int16x8_t widen(uint8x8_t bytes) { return vreinterpretq_s16_u16(vmovl_u8(bytes)); }

// A shift to the left by a negative count is one to the right.
inline uint8x16_t to_bytes(const int32x4_t (&sums)[4], int32x4_t minus_bits) {
  const auto narrow = [&](int32x4_t low, int32x4_t high) {
    return vqmovun_s16(vcombine_s16(vmovn_s32(vshlq_s32(low, minus_bits)),
                                    vmovn_s32(vshlq_s32(high, minus_bits))));
  };
  return vcombine_u8(narrow(sums[0], sums[1]), narrow(sums[2], sums[3]));
}

void across(Pixels from, const Filter& filter, Pixels to) {
  const size_t channels = to.shape.channels, taps = filter.padded_taps;
  // Gives each of four pixels four bytes.
  const uint8x16_t spreading =
      vld1q_u8(byte_shuffle([=](size_t i) { return i / 4 * channels + i % 4; }).data());
  const uint8x16_t packing = vld1q_u8(packing_shuffle(channels).data());
  const int32x4_t half = vdupq_n_s32(filter.half()), minus_bits = vdupq_n_s32(-filter.bits);
  const size_t* const first_input = filter.first_input.data();
  const int16_t* const all_weights = filter.weights.data();

  for (size_t y = 0; y < to.shape.height; ++y) {
    for (size_t x = 0; x < to.shape.width; x += Filter::kGroup) {
      int32x4_t sums[] = {half, half, half, half};
      for (size_t tap = 0; tap < taps; tap += Filter::kGroup) {
#pragma GCC unroll 4
        for (size_t i = 0; i < Filter::kGroup; ++i) {
          const uint8_t* in = from.row(y) + (first_input[x + i] + tap) * channels;
          const uint8x16_t pixels = vqtbl1q_u8(vld1q_u8(in), spreading);
          const int16x8_t low = widen(vget_low_u8(pixels)), high = widen(vget_high_u8(pixels));
          const int16x4_t weights = vld1_s16(all_weights + (x + i) * taps + tap);
          sums[i] = vmlal_lane_s16(sums[i], vget_low_s16(low), weights, 0);
          sums[i] = vmlal_high_lane_s16(sums[i], low, weights, 1);
          sums[i] = vmlal_lane_s16(sums[i], vget_low_s16(high), weights, 2);
          sums[i] = vmlal_high_lane_s16(sums[i], high, weights, 3);
        }
      }
      vst1q_u8(to.row(y) + x * channels, vqtbl1q_u8(to_bytes(sums, minus_bits), packing));
    }
  }
}

void down(Pixels from, const Filter& filter, Pixels to) {
  const size_t size = to.shape.row_size(), taps = filter.taps;
  if (size < sizeof(uint8x16_t)) return kPortable.down(from, filter, to);
  const int32x4_t half = vdupq_n_s32(filter.half()), minus_bits = vdupq_n_s32(-filter.bits);

  for (size_t y = 0; y < to.shape.height; ++y) {
    const int16_t* weights = filter.weights_of(y);
    const uint8_t* first_row = from.row(filter.first_input[y]);
    for (size_t done = 0; done < size; done += sizeof(uint8x16_t)) {
      const size_t offset = std::min(done, size - sizeof(uint8x16_t));  // The last one overlaps.
      int32x4_t sums[] = {half, half, half, half};
      for (size_t tap = 0; tap < taps; ++tap) {
        const uint8x16_t bytes = vld1q_u8(first_row + tap * from.stride + offset);
        const int16x8_t low = widen(vget_low_u8(bytes)), high = widen(vget_high_u8(bytes));
        sums[0] = vmlal_n_s16(sums[0], vget_low_s16(low), weights[tap]);
        sums[1] = vmlal_high_n_s16(sums[1], low, weights[tap]);
        sums[2] = vmlal_n_s16(sums[2], vget_low_s16(high), weights[tap]);
        sums[3] = vmlal_high_n_s16(sums[3], high, weights[tap]);
      }
      vst1q_u8(to.row(y) + offset, to_bytes(sums, minus_bits));
    }
  }
}

}  // namespace

const Kernel kNeon{"neon", across, down};

}  // namespace tfrio::image

#endif
