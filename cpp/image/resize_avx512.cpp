// Resizing with AVX-512, whose byte permutation gathers the inputs of 16 values at once.
#if defined(__x86_64__)

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "image/resize_kernels.h"

namespace tfrio::image {
namespace {

constexpr size_t kLanes = 16, kWindow = 64, kRowsAtOnce = 4;
// Every load and store of a strip starts inside a row, and may run on into its spare bytes.
static_assert(kWindow <= Canvas::kSpareBytes);

struct alignas(64) Lanes : std::array<int32_t, kLanes> {};

// A filter cut into strips of as many whole pixels as fill the lanes.
struct Strips {
  Strips(const Filter& filter, Shape to);

  size_t pixels, pairs;
  bool fit_window = true;
  std::vector<size_t> starts;  // Where each strip's inputs begin in a row.
  // For each strip: where in the window each lane's first two taps are, then each pair's weights.
  std::vector<Lanes> table;
};

Strips::Strips(const Filter& filter, Shape to)
    : pixels(kLanes / to.channels), pairs((filter.taps + 1) / 2) {
  table.reserve((to.width / pixels + 1) * (1 + pairs));
  for (size_t x = 0; x < to.width && fit_window; x += pixels) {
    const size_t start = starts.emplace_back(filter.first_input[x] * to.channels);
    Lanes* const strip = &*table.insert(table.end(), 1 + pairs, Lanes{});
    for (size_t output = x, lane = 0; output < std::min(x + pixels, to.width); ++output) {
      for (size_t channel = 0; channel < to.channels; ++channel, ++lane) {
        const size_t first = filter.first_input[output] * to.channels + channel - start;
        fit_window &= first + (filter.taps - 1) * to.channels < kWindow;
        strip[0][lane] = first | (first + to.channels) << 16;
        for (size_t pair = 0; pair < pairs; ++pair) {
          strip[1 + pair][lane] = load<int32_t>(filter.weights_of(output) + 2 * pair);
        }
      }
    }
  }
}

TFRIO_BEGIN_TARGET("avx512f,avx512bw,avx512vbmi")

inline __m512i add_weighted(__m512i sums, __m512i pairs, __m512i weights) {
  return _mm512_add_epi32(sums, _mm512_madd_epi16(pairs, weights));
}

void resize_rows(Pixels from, const Filter& filter, const Strips& strips, Pixels to) {
  // Bytes 0 and 2 of a lane place its two taps. Zeroing bytes 1 and 3 widens them to 16 bits.
  constexpr __mmask64 kLowBytes = 0x5555'5555'5555'5555;
  const __m512i half = _mm512_set1_epi32(filter.half()), bits = _mm512_set1_epi32(filter.bits);
  const size_t channels = to.shape.channels, pairs = strips.pairs, step = strips.pixels * channels;
  const __m512i to_next_pair = _mm512_set1_epi16(2 * channels);
  for (size_t done = 0; done < to.shape.height; done += kRowsAtOnce) {
    const size_t y = std::min(done, to.shape.height - kRowsAtOnce);  // The last ones overlap.
    const size_t next_y = std::min(y + kRowsAtOnce, to.shape.height - kRowsAtOnce);
    const Lanes* next = strips.table.data();
    size_t x = 0;
    for (const size_t start : strips.starts) {
      // Loads set the pace, so all the taps share one, and the next rows are asked for meanwhile.
      __m512i windows[kRowsAtOnce], sums[kRowsAtOnce];
#pragma GCC unroll 8
      for (size_t row = 0; row < kRowsAtOnce; ++row) {
        windows[row] = _mm512_loadu_si512(from.row(y + row) + start);
        sums[row] = half;
        __builtin_prefetch(from.row(next_y + row) + start);
        __builtin_prefetch(to.row(next_y + row) + x, 1);
      }
      __m512i places = _mm512_load_si512(next++);
      for (size_t pair = 0; pair < pairs; ++pair, places = _mm512_add_epi16(places, to_next_pair)) {
        const __m512i weights = _mm512_load_si512(next++);
#pragma GCC unroll 8
        for (size_t row = 0; row < kRowsAtOnce; ++row) {
          const __m512i taps = _mm512_maskz_permutexvar_epi8(kLowBytes, places, windows[row]);
          sums[row] = add_weighted(sums[row], taps, weights);
        }
      }
#pragma GCC unroll 8
      for (size_t row = 0; row < kRowsAtOnce; ++row) {
        store(to.row(y + row) + x, _mm512_cvtepi32_epi8(_mm512_srav_epi32(sums[row], bits)));
      }
      x += step;  // With three channels, the next strip overwrites this one's last byte.
    }
  }
}

void down(Pixels from, const Filter& filter, Pixels to) {
  const size_t size = to.shape.row_size(), taps = filter.taps;
  if (size < sizeof(__m512i)) return kAvx2.down(from, filter, to);
  const __m512i half = _mm512_set1_epi32(filter.half()), bits = _mm512_set1_epi32(filter.bits);
  const __m512i zero = _mm512_setzero_si512();
  for (size_t y = 0; y < to.shape.height; ++y) {
    const int16_t* weights = filter.weights_of(y);
    from.prefetch_below(filter.first_input[y] + taps - 1);
    to.prefetch_below(y);
    const uint8_t* first_row = from.row(filter.first_input[y]);
    for (size_t done = 0; done < size; done += sizeof(__m512i)) {
      const size_t offset = std::min(done, size - sizeof(__m512i));  // The last one overlaps.
      __m512i sums[] = {half, half, half, half};
      for (size_t tap = 0; tap < taps; tap += 2) {
        const uint8_t* in = first_row + tap * from.stride + offset;
        const __m512i upper = _mm512_loadu_si512(in);
        const __m512i lower = tap + 1 < taps ? _mm512_loadu_si512(in + from.stride) : zero;
        const __m512i low = _mm512_unpacklo_epi8(upper, lower);
        const __m512i high = _mm512_unpackhi_epi8(upper, lower);
        const __m512i both = _mm512_set1_epi32(load<int32_t>(weights + tap));
        sums[0] = add_weighted(sums[0], _mm512_unpacklo_epi8(low, zero), both);
        sums[1] = add_weighted(sums[1], _mm512_unpackhi_epi8(low, zero), both);
        sums[2] = add_weighted(sums[2], _mm512_unpacklo_epi8(high, zero), both);
        sums[3] = add_weighted(sums[3], _mm512_unpackhi_epi8(high, zero), both);
      }
      for (__m512i& sum : sums) sum = _mm512_srav_epi32(sum, bits);
      _mm512_storeu_si512(to.row(y) + offset,
                          _mm512_packus_epi16(_mm512_packs_epi32(sums[0], sums[1]),
                                              _mm512_packs_epi32(sums[2], sums[3])));
    }
  }
}

TFRIO_END_TARGET

void across(Pixels from, const Filter& filter, Pixels to) {
  // Fewer rows do not repay the table, and a wider filter's strips seldom fit the window.
  constexpr size_t kLeastRows = 4 * kRowsAtOnce, kMostTaps = 16;
  if (to.shape.height >= kLeastRows && filter.taps <= kMostTaps) {
    const Strips strips(filter, to.shape);
    if (strips.fit_window) return resize_rows(from, filter, strips, to);
  }
  kAvx2.across(from, filter, to);
}

}  // namespace

const Kernel kAvx512{"avx512", across, down};

}  // namespace tfrio::image

#endif
