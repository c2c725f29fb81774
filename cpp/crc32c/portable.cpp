// Slicing by eight: a table look-up for each byte, independent within a word.
#include "crc32c/kernels.h"
#include "crc32c/polynomial.h"

namespace tfrio::crc32c {
namespace {

// kTables[n][byte] is the remainder of `byte` followed by n zero bytes.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = times_x(remainder);
      table[byte] = remainder;
    }
  }
  return tables;
}();

uint32_t add_word(uint32_t state, uint64_t word) {
  word ^= state;
  state = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) state ^= kTables[7 - i][(word >> 8 * i) & 0xff];
  return state;
}

uint32_t extend(uint32_t crc, Bytes data) {
  uint32_t state = ~crc;
  for (; data.size() >= 8; data = data.subspan(8)) {
    state = add_word(state, load<uint64_t>(data.data()));
  }
  for (const uint8_t byte : data) state = (state >> 8) ^ kTables[0][(state ^ byte) & 0xff];
  return ~state;
}

uint32_t of_word(uint64_t word) { return ~add_word(~0u, word); }

}  // namespace

constinit const Kernel kPortable{"portable", extend, of_word};

}  // namespace tfrio::crc32c
