// What a fuzz target defines, and the checks that they share.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace tfrio::fuzz {

// Defined by each target: inputs to start from, and the test of one input.
std::vector<std::string> seeds();
void test_one(Bytes input);

// Aborts, which libFuzzer takes as a finding, unless `claim` holds.
void require(bool holds, const char* claim);

// Requires every kernel that this CPU runs to agree with the portable one.
void compare_crc_kernels(Bytes input);
void compare_varint_kernels(Bytes input);

// Removes and returns the start of `input`, or what there is of it.
inline Bytes take(Bytes& input, size_t size) {
  const Bytes taken = input.first(std::min(size, input.size()));
  input = input.subspan(taken.size());
  return taken;
}

inline uint8_t take_byte(Bytes& input) { return input.empty() ? 0 : take(input, 1)[0]; }

}  // namespace tfrio::fuzz
