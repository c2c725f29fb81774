#include "example/locate.h"

#include <doctest.h>

#include <random>

#include "example/format.h"
#include "tests/guarded.h"
#include "tests/messages.h"

namespace tfrio::example {
namespace {

using namespace test;
using Parts = std::vector<std::string>;

// The bytes between the bounds of the key "x".
std::optional<Parts> parts_of(const std::string& record, std::vector<uint32_t> path, Cut cut,
                              uint32_t map_field = kContextField) {
  const auto bounds = Locator(as_bytes(record)).locate(map_field, as_bytes("x"), path, cut);
  if (!bounds) return {};
  Parts parts;
  for (size_t i = 1; i < bounds->size(); ++i)
    parts.push_back(record.substr((*bounds)[i - 1], (*bounds)[i] - (*bounds)[i - 1]));
  return parts;
}

TEST_CASE("values are located in the last entry of their key") {
  const std::string long_one(300, 'a');
  const auto strings = example_of({{"x", int64_list({1})}, {"x", bytes_list({long_one, ""})}});
  CHECK(parts_of(strings, {1}, Cut::kAtFields) == Parts{delimited(1, long_one), delimited(1, "")});

  const auto integers = example_of({{"x", int64_list({-1, 5})}, {"y", int64_list({7})}});
  CHECK(parts_of(integers, {3, 1}, Cut::kAtVarints) == Parts{varint(-1), varint(5)});
  CHECK(parts_of(integers, {}, Cut::kNowhere) == Parts{int64_list({-1, 5})});

  const auto steps = sequence_example_of({{"x", ""}}, {{"x", feature_list({float_list({1})})}});
  CHECK(parts_of(steps, {}, Cut::kAtFields, kFeatureListsField) ==
        Parts{delimited(1, float_list({1}))});
}

TEST_CASE("an empty key is told from a missing one") {
  const auto start = [](const std::string& record) {
    return Locator(as_bytes(record))
        .locate(kContextField, as_bytes("x"), {}, Cut::kNowhere)
        ->front();
  };
  CHECK(start(example_of({{"y", ""}})) == 0);
  CHECK(start(example_of({{"x", ""}})) > 0);
  CHECK(parts_of(example_of({{"x", int64_list({})}}), {3, 1}, Cut::kAtVarints) == Parts{});
}

TEST_CASE("values that are not in one run are not located") {
  const std::string unpacked = delimited(3, field(1, wire::kVarint, varint(4)));
  const std::string cut_short = delimited(3, delimited(1, "\x80"));
  for (const std::string& feature : {unpacked, cut_short, float_list({1})})
    CHECK(!parts_of(example_of({{"x", feature}}), {3, 1}, Cut::kAtVarints));

  const std::string piece = delimited(2, int64_list({1}));
  const std::string in_pieces = delimited(1, delimited(1, delimited(1, "x") + piece + piece));
  CHECK(!parts_of(in_pieces, {}, Cut::kNowhere));
}

TEST_CASE("locating stays within a damaged record") {
  const std::string records[] = {example_of({{"x", int64_list({1, -1, 300})}}),
                                 example_of({{"x", bytes_list({"ab", std::string(200, 'c')})}})};
  const std::vector<uint32_t> paths[] = {{3, 1}, {1}};
  std::mt19937_64 random(0);
  Guarded<uint8_t> memory(1024);
  for (int round = 0; round < 20000; ++round) {
    std::string damaged = records[round % 2];
    damaged[random() % 20] = static_cast<char>(random() >> random() % 64);
    if (round % 5 == 0) damaged.resize(random() % damaged.size());
    const Bytes record = memory.before_guard(as_bytes(damaged));
    const auto cut = static_cast<Cut>(round % 3);
    if (const auto bounds =
            Locator(record).locate(kContextField, as_bytes("x"), paths[round % 2], cut)) {
      REQUIRE(std::is_sorted(bounds->begin(), bounds->end()));
      REQUIRE(bounds->front() >= 0);
      REQUIRE(bounds->back() <= std::ssize(record));
    }
  }
}

}  // namespace
}  // namespace tfrio::example
