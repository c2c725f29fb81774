// Resizing with AVX2, whose multiply-add takes two taps at a time.
#if defined(__x86_64__)

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "image/resize_kernels.h"

TFRIO_BEGIN_TARGET("avx2")

namespace tfrio::image {
namespace {

inline __m256i load_halves(const uint8_t* low, const uint8_t* high) {
  return _mm256_set_m128i(load<__m128i>(high), load<__m128i>(low));
}
inline __m256i load_256(const uint8_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}
inline __m256i in_both_halves(const std::array<uint8_t, 16>& bytes) {
  return load_halves(bytes.data(), bytes.data());
}

// `sums` plus pairs of 16-bit values, weighted by the two at `weights`.
inline __m256i add_weighted(__m256i sums, __m256i pairs, const int16_t* weights) {
  const __m256i both = _mm256_set1_epi32(load<int32_t>(weights));
  return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, both));
}

inline __m256i to_bytes(const __m256i (&sums)[4], __m256i bits) {
  const __m256i low =
      _mm256_packs_epi32(_mm256_srav_epi32(sums[0], bits), _mm256_srav_epi32(sums[1], bits));
  const __m256i high =
      _mm256_packs_epi32(_mm256_srav_epi32(sums[2], bits), _mm256_srav_epi32(sums[3], bits));
  return _mm256_packus_epi16(low, high);
}

// Widens a pixel and the next to 16 bits, with their values of each channel side by side.
inline __m256i pairing_shuffle(size_t channels, size_t pixel) {
  constexpr size_t kZero = 0x80;
  return in_both_halves(byte_shuffle(
      [=](size_t i) { return i % 2 ? kZero : (pixel + i / 2 % 2) * channels + i / 4; }));
}

// Each half of a vector works on a row of its own.
void across(Pixels from, const Filter& filter, Pixels to) {
  const size_t channels = to.shape.channels, taps = filter.padded_taps;
  const __m256i first_pair = pairing_shuffle(channels, 0),
                second_pair = pairing_shuffle(channels, 2);
  const __m256i packing = in_both_halves(packing_shuffle(channels));
  const __m256i half = _mm256_set1_epi32(filter.half()), bits = _mm256_set1_epi32(filter.bits);
  const size_t* const first_input = filter.first_input.data();
  const int16_t* const all_weights = filter.weights.data();

  for (size_t y = 0; y < to.shape.height; y += 2) {
    const size_t next = std::min(y + 1, to.shape.height - 1);
    for (const size_t row : {y, next}) {
      from.prefetch_below(row);
      to.prefetch_below(row);
    }
    const uint8_t *upper = from.row(y), *lower = from.row(next);
    for (size_t x = 0; x < to.shape.width; x += Filter::kGroup) {
      __m256i sums[] = {half, half, half, half};
      for (size_t tap = 0; tap < taps; tap += Filter::kGroup) {
#pragma GCC unroll 4
        for (size_t i = 0; i < Filter::kGroup; ++i) {
          const size_t offset = (first_input[x + i] + tap) * channels;
          const __m256i pixels = load_halves(upper + offset, lower + offset);
          const int16_t* weights = all_weights + (x + i) * taps + tap;
          sums[i] = add_weighted(sums[i], _mm256_shuffle_epi8(pixels, first_pair), weights);
          sums[i] = add_weighted(sums[i], _mm256_shuffle_epi8(pixels, second_pair), weights + 2);
        }
      }
      const __m256i results = _mm256_shuffle_epi8(to_bytes(sums, bits), packing);
      store(to.row(y) + x * channels, _mm256_castsi256_si128(results));
      store(to.row(next) + x * channels, _mm256_extracti128_si256(results, 1));
    }
  }
}

void down(Pixels from, const Filter& filter, Pixels to) {
  const size_t size = to.shape.row_size(), taps = filter.taps;
  if (size < sizeof(__m256i)) return kPortable.down(from, filter, to);
  const __m256i half = _mm256_set1_epi32(filter.half()), bits = _mm256_set1_epi32(filter.bits);
  const __m256i zero = _mm256_setzero_si256();

  for (size_t y = 0; y < to.shape.height; ++y) {
    const int16_t* weights = filter.weights_of(y);
    from.prefetch_below(filter.first_input[y] + taps - 1);
    to.prefetch_below(y);
    const uint8_t* first_row = from.row(filter.first_input[y]);
    for (size_t done = 0; done < size; done += sizeof(__m256i)) {
      const size_t offset = std::min(done, size - sizeof(__m256i));  // The last one overlaps.
      __m256i sums[] = {half, half, half, half};
      for (size_t tap = 0; tap < taps; tap += 2) {
        const uint8_t* in = first_row + tap * from.stride + offset;
        const __m256i upper = load_256(in),
                      lower = tap + 1 < taps ? load_256(in + from.stride) : zero;
        const __m256i low = _mm256_unpacklo_epi8(upper, lower);
        const __m256i high = _mm256_unpackhi_epi8(upper, lower);
        sums[0] = add_weighted(sums[0], _mm256_unpacklo_epi8(low, zero), weights + tap);
        sums[1] = add_weighted(sums[1], _mm256_unpackhi_epi8(low, zero), weights + tap);
        sums[2] = add_weighted(sums[2], _mm256_unpacklo_epi8(high, zero), weights + tap);
        sums[3] = add_weighted(sums[3], _mm256_unpackhi_epi8(high, zero), weights + tap);
      }
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to.row(y) + offset), to_bytes(sums, bits));
    }
  }
}

}  // namespace

const Kernel kAvx2{"avx2", across, down};

}  // namespace tfrio::image

TFRIO_END_TARGET

#endif
