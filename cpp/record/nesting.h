// A payload may hold a whole file of records. These look sound, so the search that follows damage
// would take them for the outer file's own.
#pragma once

#include <optional>

#include "record/format.h"

namespace tfrio::record {

// No record is 256 TiB long, which rules out nearly all noise without computing a checksum.
inline constexpr uint64_t kImplausibleSize = uint64_t{1} << 48;

// The payload's size, if `header` is sound but for one byte.
std::optional<uint64_t> size_before_damage(const uint8_t* header);

struct Nesting {
  size_t size = 0;      // So many bytes are known to belong to the damaged record.
  size_t examined = 0;  // What finding that out has cost.
};

// `bytes` start with a damaged record. `extent` is what its header claims, if that is sound.
Nesting find_nesting(Bytes bytes, bool is_end_of_input, std::optional<uint64_t> extent);

// The offset of the first sound header, or else the size of `bytes`.
size_t first_header(Bytes bytes);

}  // namespace tfrio::record
