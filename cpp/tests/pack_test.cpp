#include "example/pack.h"

#include <doctest.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace tfrio::example {
namespace {

using Numbers = std::vector<int64_t>;
using Marks = std::vector<int32_t>;

struct Rows {
  std::string values;
  Marks segment_ids, positions;
};

// Rows of three of the values "abcde".
Rows packed(const Numbers& starts, const Numbers& sizes, const Numbers& row_splits) {
  const size_t size = 3 * (row_splits.size() - 1);
  Rows rows{std::string(size, '?'), Marks(size, -1), Marks(size, -1)};
  pack_rows(as_bytes("abcde"), 1, {starts, sizes, row_splits}, 3,
            {reinterpret_cast<uint8_t*>(rows.values.data()), rows.segment_ids.data(),
             rows.positions.data()});
  return rows;
}

TEST_CASE("segments fill rows, and zeros fill the rest") {
  const Rows rows = packed({3, 5, 0, 1}, {2, 0, 1, 1}, {0, 3, 4});
  CHECK(rows.values == std::string("deab\0\0", 6));
  CHECK(rows.segment_ids == Marks{1, 1, 2, 1, 0, 0});
  CHECK(rows.positions == Marks{0, 1, 0, 0, 0, 0});
}

TEST_CASE("a segment outside its values or its row is refused") {
  CHECK_THROWS_AS(packed({4}, {2}, {0, 1}), std::range_error);
  CHECK_THROWS_AS(packed({-1}, {1}, {0, 1}), std::range_error);
  CHECK_THROWS_AS(packed({1}, {-1}, {0, 1}), std::range_error);
  CHECK_THROWS_AS(packed({0, 0}, {2, 2}, {0, 2}), std::range_error);
  CHECK_THROWS_AS(packed({0}, {1}, {0, 2}), std::range_error);
  CHECK_THROWS_AS(packed({0}, {1}, {1, 0}), std::range_error);
}

}  // namespace
}  // namespace tfrio::example
