// Lays pieces of lists end to end in rows of one length, as language models take their tokens.
#pragma once

#include "base/bytes.h"

namespace tfrio::example {

// Segment s is `sizes[s]` values from `starts[s]`. Row r has the segments from `row_splits[r]` up
// to `row_splits[r + 1]`.
struct Segments {
  std::span<const int64_t> starts, sizes, row_splits;
};

// Each has room for all the rows.
struct PackedRows {
  uint8_t* values;
  int32_t* segment_ids;
  int32_t* positions;
};

// Segments count from 1 in each row, positions from 0 in each segment, and the rest of a row is
// zeros. Throws std::range_error for a segment that is outside `values` or overflows its row.
void pack_rows(Bytes values, size_t value_size, const Segments& segments, int32_t length,
               PackedRows out);

}  // namespace tfrio::example
