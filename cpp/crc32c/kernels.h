// The ways to compute a CRC-32C. They all give the same results.
#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace tfrio::crc32c {

struct Kernel {
  std::string_view name;
  uint32_t (*extend)(uint32_t crc, Bytes data);
  uint32_t (*of_word)(uint64_t word);
};

// Those that this CPU runs, from the portable one to the fastest.
std::vector<Kernel> supported_kernels();

extern const Kernel kPortable;
extern const Kernel kSse42, kPclmul, kAvx2, kAvx512;  // x86-64
extern const Kernel kArmv8, kPmull;                   // ARMv8

}  // namespace tfrio::crc32c
