// The ways to decode and encode a packed run of varints. They all give the same results.
#pragma once

#include <string_view>
#include <vector>

#include "wire/varint.h"

namespace tfrio::wire {

struct Kernel {
  std::string_view name;
  size_t (*decode)(Bytes packed, std::span<int64_t> out);
  uint8_t* (*encode)(std::span<const int64_t> values, uint8_t* out);
};

// Those that this CPU runs, from the portable one to the fastest.
std::vector<Kernel> supported_kernels();

extern const Kernel kPortable;
extern const Kernel kAvx2, kAvx512;  // x86-64
extern const Kernel kNeon;           // ARMv8

}  // namespace tfrio::wire
