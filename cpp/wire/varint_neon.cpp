// Varints with NEON, which every ARMv8 CPU has.
#if defined(__aarch64__)

#include <arm_neon.h>

#include "wire/varint_kernels.h"
#include "wire/varint_shuffles.h"
#include "wire/varint_window.h"

namespace tfrio::wire {
namespace {

#include "wire/varint_shuffling.inc"

// Each byte with its top bit set becomes the bit of its place among eight.
inline uint8x16_t place_bits(const uint8_t* in) {
  return vcltzq_s8(load<int8x16_t>(in)) & vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
}

inline uint64_t top_bits(const uint8_t* in) {
  const uint8x16_t sums = vpaddq_u8(vpaddq_u8(place_bits(in), place_bits(in + 16)),
                                    vpaddq_u8(place_bits(in + 32), place_bits(in + 48)));
  return vreinterpretq_u64_u8(vpaddq_u8(sums, sums))[0];
}

inline void store_4(uint32x4_t values, int64_t* out) {
  store(out, vmovl_u32(vget_low_u32(values)));
  store(out + 2, vmovl_high_u32(values));
}

inline void widen_8(const uint8_t* in, int64_t* out) {
  const uint16x8_t words = vmovl_u8(vld1_u8(in));
  store_4(vmovl_u16(vget_low_u16(words)), out);
  store_4(vmovl_high_u16(words), out + 4);
}

inline uint32x4_t decode_short_4(uint8x16_t bytes, const uint32_t* shuffle) {
  const uint32x4_t lanes = vreinterpretq_u32_u8(vqtbl1q_u8(bytes, load<uint8x16_t>(shuffle)));
  const uint32x4_t ends = ~lanes & 0x80808080;
  const uint16x8_t groups = vreinterpretq_u16_u32(lanes & (ends ^ (ends - 1)) & 0x7f7f7f7f);
  const uint32x4_t by_14 = vreinterpretq_u32_u16(vsliq_n_u16(groups, vshrq_n_u16(groups, 8), 7));
  return vsliq_n_u32(by_14, by_14 >> 16, 14);
}

inline void decode_short(const uint8_t* in, uint8_t starts, int64_t* out) {
  const uint8x16_t bytes = vld1q_u8(in);
  for (size_t half = 0; half < 2; ++half) {
    const uint32x4_t values = decode_short_4(bytes, &kUnpackShuffles[starts][4 * half]);
    store(out + 2 * half, vmovl_u32(vget_low_u32(values)));
    store(out + 2 * half + 4, vmovl_high_u32(values));
  }
}

// Four values below 2^32, a lane each.
inline uint32x4_t load_short_4(const int64_t* values) {
  return vuzp1q_u32(load<uint32x4_t>(values), load<uint32x4_t>(values + 2));
}

inline void narrow_8(const int64_t* values, uint8_t* out) {
  vst1_u8(out,
          vmovn_u16(vmovn_high_u32(vmovn_u32(load_short_4(values)), load_short_4(values + 4))));
}

inline uint8_t* encode_short_4(const int64_t* values, uint8_t* out) {
  const uint32x4_t lanes = load_short_4(values);
  const uint32x4_t over_1 = vcgtq_u32(lanes, vdupq_n_u32(low_bits(7)));
  const uint32x4_t over_2 = vcgtq_u32(lanes, vdupq_n_u32(low_bits(14)));
  const uint32x4_t over_3 = vcgtq_u32(lanes, vdupq_n_u32(low_bits(21)));
  const uint32x4_t by_14 = (lanes & 0x3fff) | (lanes << 2 & 0x3fff0000);
  const uint32x4_t groups = by_14 + (by_14 & 0x3f803f80);
  const uint32x4_t varints = groups | (over_1 & 0x80) | (over_2 & 0x8000) | (over_3 & 0x800000);

  const uint32x4_t places{1, 2, 4, 8};
  const uint32x4_t size_bits = ((over_1 ^ over_2 ^ over_3) & places) | (over_2 & places << 4);
  const Packing& packing = kPackings[vaddvq_u32(size_bits)];
  vst1q_u8(out, vqtbl1q_u8(vreinterpretq_u8_u32(varints), vld1q_u8(packing.shuffle.data())));
  return out + packing.size;
}

inline uint8_t* encode_short_8(const int64_t* values, uint8_t* out) {
  return encode_short_4(values + 4, encode_short_4(values, out));
}

}  // namespace

constinit const Kernel kNeon{"neon", decode, encode};

}  // namespace tfrio::wire

#endif
