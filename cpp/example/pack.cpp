#include "example/pack.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace tfrio::example {

void pack_rows(Bytes values, size_t value_size, const Segments& segments, int32_t length,
               PackedRows out) {
  const auto& [starts, sizes, row_splits] = segments;
  const uint64_t count = values.size() / value_size;
  for (size_t row = 0; row + 1 < row_splits.size(); ++row) {
    uint64_t room = length;
    int32_t id = 0;
    for (uint64_t s = row_splits[row]; s != static_cast<uint64_t>(row_splits[row + 1]); ++s) {
      if (s >= std::min(starts.size(), sizes.size())) throw std::range_error("no such segment");
      const uint64_t start = starts[s], size = sizes[s];
      if (start > count || size > std::min(count - start, room)) {
        throw std::range_error("a segment does not fit");
      }
      if (size == 0) continue;
      out.values = copy_bytes(values.subspan(start * value_size, size * value_size), out.values);
      out.segment_ids = std::fill_n(out.segment_ids, size, ++id);
      std::iota(out.positions, out.positions + size, 0);
      out.positions += size;
      room -= size;
    }
    out.values = std::fill_n(out.values, room * value_size, 0);
    out.segment_ids = std::fill_n(out.segment_ids, room, 0);
    out.positions = std::fill_n(out.positions, room, 0);
  }
}

}  // namespace tfrio::example
