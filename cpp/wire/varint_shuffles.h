// Byte shuffles between packed varints of up to four bytes and 32-bit lanes, for AVX2 and NEON.
#pragma once

#include <array>

#include "base/bytes.h"

namespace tfrio::wire {

// Entry `starts` has a bit for each of eight bytes at which a varint starts, and gives each of
// those varints a lane with the four bytes from there on. Pairs of lanes alternate between the two
// halves, so that AVX2 can widen them in order without crossing from one half to the other.
alignas(32) inline constexpr auto kUnpackShuffles = [] {
  std::array<std::array<uint32_t, 8>, 256> shuffles{};
  constexpr size_t kLanes[] = {0, 1, 4, 5, 2, 3, 6, 7};
  for (size_t starts = 0; starts < shuffles.size(); ++starts) {
    const size_t* lane = kLanes;
    for (uint32_t byte = 0; byte < 8; ++byte) {
      if (starts >> byte & 1) shuffles[starts][*lane++] = 0x03020100 + byte * 0x01010101;
    }
  }
  return shuffles;
}();

// Closes the gaps between four varints, one in each lane.
struct Packing {
  alignas(16) std::array<uint8_t, 16> shuffle;
  uint8_t size;
};

// Bits i and i + 4 of an index are the low and the high bit of varint i's size less one.
inline constexpr auto kPackings = [] {
  std::array<Packing, 256> packings{};
  for (size_t sizes = 0; sizes < packings.size(); ++sizes) {
    Packing& packing = packings[sizes];
    for (size_t lane = 0; lane < 4; ++lane) {
      const size_t size = 1 + (sizes >> lane & 1) + 2 * (sizes >> (lane + 4) & 1);
      for (size_t byte = 0; byte < size; ++byte) packing.shuffle[packing.size++] = 4 * lane + byte;
    }
  }
  return packings;
}();

}  // namespace tfrio::wire
