// CRC-32C (Castagnoli), on the fastest kernel that this CPU runs.
#pragma once

#include <string_view>

#include "base/bytes.h"

namespace tfrio::crc32c {

// The CRC of some bytes whose CRC is `crc`, followed by `data`.
uint32_t extend(uint32_t crc, Bytes data);

// The CRC of the eight little-endian bytes of `word`.
uint32_t of_word(uint64_t word);

std::string_view kernel_name();

inline uint32_t of(Bytes data) { return extend(0, data); }

// The form in which a record stores a CRC, so that data holding its own CRC is still protected.
constexpr uint32_t mask(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

}  // namespace tfrio::crc32c
