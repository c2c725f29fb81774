// Protobuf's varints: one at a time, and packed runs on the fastest kernel that this CPU runs.
#pragma once

#include <string_view>

#include "base/bytes.h"

namespace tfrio::wire {

inline constexpr size_t kMaxVarintSize = 10;

// In each byte of a word, the bit that says that the varint goes on.
inline constexpr uint64_t kTopBits = 0x8080808080808080;

constexpr size_t varint_size(uint64_t value) { return (std::bit_width(value | 1) * 9 + 64) / 64; }

// Returns the end of what it wrote.
inline uint8_t* write_varint(uint64_t value, uint8_t* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
  *out++ = static_cast<uint8_t>(value);
  return out;
}

// Returns the end of the varint at `in`, or null if it is unfinished at `end` or longer than ten
// bytes. As in protobuf, bits past the 64th are dropped.
inline const uint8_t* read_varint(const uint8_t* in, const uint8_t* end, uint64_t& value) {
  value = 0;
  for (unsigned shift = 0; in != end && shift < 64; shift += 7) {
    const uint64_t byte = *in++;
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return in;
  }
  return nullptr;
}

inline constexpr size_t kMalformed = SIZE_MAX;

// Decodes a packed run and returns how many values it holds, or kMalformed. It reads only `packed`
// and writes only `out`: values that do not fit are counted but not stored, and what follows the
// last value in `out` may be overwritten.
size_t decode_varints(Bytes packed, std::span<int64_t> out);

// The room that encode_varints needs for `count` values, all of which it may overwrite.
constexpr size_t encoding_room(size_t count) { return count * kMaxVarintSize + 72; }

// Encodes a packed run and returns its end. It reads only `values`.
uint8_t* encode_varints(std::span<const int64_t> values, uint8_t* out);

// Whether this CPU has a quick PEXT instruction, and the kernel is not the portable one.
bool has_quick_pext();

std::string_view kernel_name();

}  // namespace tfrio::wire
