// Varints with AVX2. It does without PEXT, which is very slow on AMD CPUs before Zen 3.
#if defined(__x86_64__)

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "wire/varint_kernels.h"
#include "wire/varint_shuffles.h"
#include "wire/varint_window.h"

TFRIO_BEGIN_TARGET("avx2,bmi,bmi2,popcnt")

namespace tfrio::wire {
namespace {

#include "wire/varint_shuffling.inc"

inline __m256i load_256(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}
inline void store_256(void* to, __m256i vector) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), vector);
}
inline __m256i each_lane(uint32_t value) { return _mm256_set1_epi32(static_cast<int32_t>(value)); }

inline uint64_t top_bits(const uint8_t* in) {
  const uint32_t low = _mm256_movemask_epi8(load_256(in));
  const uint32_t high = _mm256_movemask_epi8(load_256(in + 32));
  return uint64_t{high} << 32 | low;
}

inline void widen_8(const uint8_t* in, int64_t* out) {
  store_256(out, _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(load<int32_t>(in))));
  store_256(out + 4, _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(load<int32_t>(in + 4))));
}

inline void decode_short(const uint8_t* in, uint8_t starts, int64_t* out) {
  const __m256i bytes = _mm256_broadcastsi128_si256(load<__m128i>(in));
  const __m256i lanes = _mm256_shuffle_epi8(bytes, load_256(&kUnpackShuffles[starts]));
  // The carry clears the low bits of each byte up to the varint's last, and of none after it.
  const __m256i foreign = _mm256_add_epi32(lanes | each_lane(0x7f7f7f7f), each_lane(1));
  const __m256i groups = lanes & ~foreign & each_lane(0x7f7f7f7f);
  const __m256i by_14 = _mm256_maddubs_epi16(each_lane(0x80018001), groups);
  const __m256i values = _mm256_madd_epi16(by_14, each_lane(0x40000001));
  store_256(out, _mm256_unpacklo_epi32(values, _mm256_setzero_si256()));
  store_256(out + 4, _mm256_unpackhi_epi32(values, _mm256_setzero_si256()));
}

// Eight values below 2^32, a lane each.
inline __m256i load_short_8(const int64_t* values) {
  const __m256i interleaved = load_256(values) | _mm256_slli_epi64(load_256(values + 4), 32);
  return _mm256_permutevar8x32_epi32(interleaved, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
}

inline void narrow_8(const int64_t* values, uint8_t* out) {
  const __m256i lanes = load_short_8(values);
  const __m128i words =
      _mm_packus_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
  store(out, _mm_cvtsi128_si64(_mm_packus_epi16(words, words)));
}

inline uint8_t* write_packed(__m128i lanes, const Packing& packing, uint8_t* out) {
  store(out, _mm_shuffle_epi8(lanes, load<__m128i>(&packing.shuffle)));
  return out + packing.size;
}

inline uint8_t* encode_short_8(const int64_t* values, uint8_t* out) {
  const __m256i lanes = load_short_8(values);
  const __m256i over_1 = _mm256_cmpgt_epi32(lanes, each_lane(low_bits(7)));
  const __m256i over_2 = _mm256_cmpgt_epi32(lanes, each_lane(low_bits(14)));
  const __m256i over_3 = _mm256_cmpgt_epi32(lanes, each_lane(low_bits(21)));
  const __m256i by_14 =
      (lanes & each_lane(0x3fff)) | (_mm256_slli_epi32(lanes, 2) & each_lane(0x3fff0000));
  const __m256i groups = _mm256_add_epi32(by_14, by_14 & each_lane(0x3f803f80));
  const __m256i varints = groups | (over_1 & each_lane(0x80)) | (over_2 & each_lane(0x8000)) |
                          (over_3 & each_lane(0x800000));

  const __m256i size_bits = _mm256_packs_epi32(over_1 ^ over_2 ^ over_3, over_2);
  const uint32_t sizes = _mm256_movemask_epi8(_mm256_packs_epi16(size_bits, size_bits));
  out = write_packed(_mm256_castsi256_si128(varints), kPackings[sizes & 0xff], out);
  return write_packed(_mm256_extracti128_si256(varints, 1), kPackings[sizes >> 24], out);
}

}  // namespace

constinit const Kernel kAvx2{"avx2", decode, encode};

}  // namespace tfrio::wire

TFRIO_END_TARGET

#endif
