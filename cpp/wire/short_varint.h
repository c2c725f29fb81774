// One varint of a known size, decoded without a branch on that size, which is hard to predict.
#pragma once

#include <array>

#include "wire/varint.h"

namespace tfrio::wire {

inline constexpr size_t kMaxShortSize = 8;

// By size less one, the bits of the word that ends with such a varint.
struct ShortVarintMasks {
  std::array<uint64_t, kMaxShortSize> tops;       // The top bit of each of its bytes.
  std::array<uint64_t, kMaxShortSize> continued;  // Those of them that are set.
  std::array<uint64_t, kMaxShortSize> groups;     // The bits of its value.
};

inline constexpr auto kShortVarints = [] {
  ShortVarintMasks masks{};
  for (size_t i = 0; i < kMaxShortSize; ++i) {
    const uint64_t bytes = ~uint64_t{0} << 8 * (7 - i);
    masks.tops[i] = bytes & kTopBits;
    masks.continued[i] = bytes & kTopBits >> 8;
    masks.groups[i] = bytes & ~kTopBits;
  }
  return masks;
}();

// Whether the `size` bytes before `end`, from one to kMaxShortSize, are one varint. That many must
// be readable whatever the size. kUsesPext is for where has_quick_pext().
template <bool kUsesPext>
inline bool read_short_varint(const uint8_t* end, size_t size, uint64_t& value) {
  uint64_t word = load<uint64_t>(end - kMaxShortSize);
  if ((word & kShortVarints.tops[size - 1]) != kShortVarints.continued[size - 1]) return false;
#if defined(__x86_64__)
  if constexpr (kUsesPext) {
    // In assembly, so that the caller need not be compiled for BMI2; volatile, so that it is never
    // moved ahead of the check for that.
    asm volatile("pextq %2, %1, %0"
                 : "=r"(value)
                 : "r"(word), "rm"(kShortVarints.groups[size - 1]));
    return true;
  }
#endif
  word = (word & ~kTopBits) >> 8 * (kMaxShortSize - size);
  // Each step closes the gap in pairs of 7, 14 and then 28 bits.
  word -= word >> 1 & 0x3f803f803f803f80;
  word -= 3 * (word >> 2 & 0x0fffc0000fffc000);
  value = static_cast<uint32_t>(word) | word >> 32 << 28;
  return true;
}

}  // namespace tfrio::wire
