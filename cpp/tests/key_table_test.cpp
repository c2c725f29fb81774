#include "example/key_table.h"

#include <doctest.h>

#include <set>

namespace tfrio::example {
namespace {

TEST_CASE("among enough keys to collide, each has a number of its own and no other key has one") {
  // Some differ only in their middle, or only in their size.
  const auto key_of = [](size_t i) {
    const std::string padding(i % 3 * 5, '\0');
    return i < 40 ? std::string(i, '\0') : padding + std::to_string(i) + padding;
  };
  constexpr size_t kKeys = 8000;
  std::vector<std::string> wanted;
  for (size_t i = 0; i < kKeys; i += 2) wanted.push_back(key_of(i));
  const KeyTable table(wanted);

  std::set<uint32_t> numbers;
  for (size_t i = 0; i < kKeys; ++i) {
    const uint32_t number = table.find(key_of(i));
    CHECK_EQ(number == KeyTable::kUnknown, i % 2 == 1);
    numbers.insert(number);
  }
  CHECK_EQ(numbers.size(), wanted.size() + 1);
  CHECK_EQ(*numbers.rbegin() + 1, table.size());
}

}  // namespace
}  // namespace tfrio::example
