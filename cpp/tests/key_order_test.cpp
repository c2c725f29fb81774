#include "example/key_order.h"

#include <doctest.h>

#include "tests/guarded.h"
#include "tests/messages.h"
#include "tests/model.h"

namespace tfrio::example {
namespace {

using namespace test;

bool follows(const KeyOrder& order, const std::string& record) {
  return order.follow(as_bytes(record), [](uint32_t, Bytes) {});
}

TEST_CASE("an order is followed with any values, and only by the same keys in that order") {
  const KeyTable keys({"a", "b"});
  const std::string one = int64_list({1}), many = bytes_list({std::string(20'000, 'x')});
  const KeyOrder order(as_bytes(example_of({{"b", one}, {"unwanted", one}, {"a", one}})), keys);
  CHECK_UNARY(follows(order, example_of({{"b", many}, {"unwanted", ""}, {"a", one}})));
  CHECK_UNARY_FALSE(follows(order, example_of({{"a", one}, {"unwanted", one}, {"b", one}})));
  CHECK_UNARY_FALSE(follows(order, example_of({{"b", one}, {"unwanted", one}})));
  const Entries repeated{{"b", one}, {"unwanted", one}, {"a", one}, {"b", many}};
  CHECK_UNARY_FALSE(follows(order, example_of(repeated)));
}

TEST_CASE("an order finds what a search does, after any flip or cut, and reads nothing outside") {
  Guarded<uint8_t> memory(1000);
  for (const size_t key_size : {0, 1, 2, 4, 5, 6, 12, 13, 14, 21, 22, 127, 128}) {
    for (const size_t value_size : {0, 123, 124}) {
      INFO("a key of ", key_size, " bytes, a value of ", value_size);
      const std::string key(key_size, 'k');
      const KeyTable keys({key, "z"});
      const std::string record =
          example_of({{key, bytes_list({std::string(value_size, 'v')})}, {"z", ""}});
      const KeyOrder order(as_bytes(record), keys);
      CHECK_EQ(follows(order, record), key_size > 0);

      const auto agrees_on = [&](const std::string& other) {
        return agrees_with_search(order, keys, memory.after_guard(as_bytes(other))) &&
               agrees_with_search(order, keys, memory.before_guard(as_bytes(other)));
      };
      for (size_t i = 0; i < record.size(); ++i) {
        CHECK_UNARY(agrees_on(record.substr(0, i)));
        for (int bit = 0; bit < 8; ++bit) {
          std::string flipped = record;
          flipped[i] ^= 1 << bit;
          CHECK_UNARY(agrees_on(flipped));
        }
      }
    }
  }
}

}  // namespace
}  // namespace tfrio::example
