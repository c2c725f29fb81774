#include "example/key_pattern.h"

#include <doctest.h>

#include "tests/guarded.h"
#include "tests/messages.h"
#include "tests/model.h"
#include "wire/short_varint.h"

namespace tfrio::example {
namespace {

using namespace test;
using Fit = KeyPattern::Fit;

ColumnSpec spec_of(std::string key, DType dtype, std::optional<size_t> width = {},
                   size_t raw_size = 0) {
  ColumnSpec spec;
  spec.key = std::move(key);
  spec.dtype = dtype;
  spec.width = width;
  spec.raw_size = raw_size;
  return spec;
}

Fit fit_of(const Schema& schema, const std::string& learned, const std::string& record) {
  Decoder decoder(schema);
  decoder.reserve(1, 10'000);
  std::vector<Slot> slots(schema.slot_count());
  const KeyPattern pattern(as_bytes(learned), schema, decoder.columns());
  return pattern.decode(as_bytes(record), 0, slots.data());
}

// A column of each kind that a pattern decodes, and a Feature that fits it.
std::vector<std::pair<ColumnSpec, std::string>> usual_columns(const std::string& key) {
  return {{spec_of(key, DType::kInt64, 1), int64_list({70'000})},
          {spec_of(key, DType::kInt64, 1), int64_list({-1})},
          {spec_of(key, DType::kInt64, 2), int64_list({1, 300})},
          {spec_of(key, DType::kInt64), int64_list(std::vector<int64_t>(65, 300))},
          {spec_of(key, DType::kFloat32, 1), float_list({0.5})},
          {spec_of(key, DType::kFloat32), float_list({1, 2})},
          {spec_of(key, DType::kString, 1), bytes_list({"text"})},
          {spec_of(key, DType::kUInt8, 2, 2), bytes_list({"four"})}};
}

TEST_CASE("a pattern fits any values, but only the same keys in the same order") {
  const Schema schema({spec_of("a", DType::kInt64, 1), spec_of("b", DType::kString, 1)});
  const std::string one = int64_list({1}), text = bytes_list({"text"});
  const std::string learned = example_of({{"b", text}, {"unwanted", one}, {"a", one}});
  const auto fit = [&](const Entries& entries) {
    return fit_of(schema, learned, example_of(entries));
  };
  const std::string long_text = bytes_list({std::string(20'000, 'x')});
  CHECK_UNARY(fit({{"b", long_text}, {"unwanted", ""}, {"a", int64_list({-5})}}) == Fit::kWhole);
  CHECK_UNARY(fit({{"b", text}, {"unwanted", one}, {"a", ""}}) == Fit::kKeys);
  CHECK_UNARY(fit({{"a", one}, {"unwanted", one}, {"b", text}}) == Fit::kNone);
  CHECK_UNARY(fit({{"b", text}, {"unwanted", one}}) == Fit::kNone);
  CHECK_UNARY(fit({{"b", text}, {"unwanted", one}, {"a", one}, {"b", text}}) == Fit::kNone);
  CHECK_UNARY(fit_of(schema, learned, learned + delimited(2, "")) == Fit::kWhole);
  CHECK_UNARY(fit_of(schema, learned, learned + learned) == Fit::kNone);
}

TEST_CASE("a pattern decodes as a search does after any flip or cut, and reads nothing outside") {
  Guarded<uint8_t> memory(1000);
  for (const size_t key_size : {0, 1, 2, 3, 6, 7, 11, 12, 19, 20, 30, 100, 128}) {
    const std::string key(key_size, 'k');
    for (const auto& column : usual_columns(key)) {
      INFO("a key of ", key_size, " bytes, a Feature of ", column.second.size());
      const Schema schema({column.first});
      const std::string record = example_of({{key, column.second}});
      CHECK_EQ(fit_of(schema, record, record) == Fit::kWhole, key_size > 0);

      const auto agrees = [&](Bytes other) {
        return pattern_changes_nothing(schema, {as_bytes(record), other, as_bytes(record)});
      };
      for (size_t i = 0; i < record.size(); ++i) {
        // The map's own length is mended, or every cut would fail there.
        const std::string cut = delimited(1, map_of({{key, column.second}}).substr(0, i));
        CHECK_UNARY(agrees(memory.before_guard(as_bytes(cut))));
        for (const int bit : {1, 0x80}) {
          std::string flipped = record;
          flipped[i] ^= bit;
          CHECK_UNARY(agrees(memory.after_guard(as_bytes(flipped))));
        }
      }
    }
  }
}

TEST_CASE("a pattern decodes integers of every size") {
  for (size_t key_size = 1; key_size <= 120; ++key_size) {
    const std::string key(key_size, 'k');
    const Schema schema({spec_of(key, DType::kInt64, 1)});
    const std::string learned = example_of({{key, int64_list({300})}});
    for (int bits = 0; bits < 64; bits += 7) {
      const int64_t value = static_cast<int64_t>(0xb5ad4eceda1ce2a9 >> bits);
      const std::string record = example_of({{key, int64_list({value})}});
      CHECK_UNARY(pattern_changes_nothing(schema, {as_bytes(learned), as_bytes(record)}));
    }
  }
}

TEST_CASE("a record that stops fitting after some values were decoded leaves none of them behind") {
  const std::string last = int64_list({1});
  for (const auto& [spec, feature] : usual_columns("x")) {
    const Schema schema({spec, spec_of("last", DType::kInt64, 1)});
    const std::string learned = example_of({{"x", feature}, {"last", last}});
    for (const std::string& record :
         {example_of({{"x", feature}}), example_of({{"x", feature}, {"last", last}, {"x", ""}}),
          example_of({{"x", ""}, {"last", last}}), example_of({{"x", feature}, {"x", feature}})}) {
      CHECK_UNARY(pattern_changes_nothing(schema, {as_bytes(learned), as_bytes(record)}));
      CHECK_UNARY(pattern_changes_nothing(schema, {as_bytes(record), as_bytes(record)}));
    }
  }
}

TEST_CASE(
    "a value that is too long, and is then replaced, leaves a column in the caller's memory") {
  const Schema schema({spec_of("x", DType::kInt64, 2)});
  const std::string pair = int64_list({1, 2}), too_long = int64_list({3, 4, 5});
  std::vector<int64_t> out(2 * Decoder::kRowsWorthPattern);
  Decoder decoder(schema);
  decoder.decode_into(0, {reinterpret_cast<uint8_t*>(out.data()), out.size() * sizeof(int64_t)});
  decoder.reserve(Decoder::kRowsWorthPattern, 10'000);
  while (decoder.rows() + 1 < Decoder::kRowsWorthPattern) {
    decoder.add(as_bytes(example_of({{"x", pair}})));
  }
  decoder.add(as_bytes(example_of({{"x", too_long}, {"x", pair}})));
  CHECK_EQ(out.back(), 2);
}

TEST_CASE("a short varint reads alike with and without PEXT") {
  for (size_t size = 1; size <= wire::kMaxShortSize; ++size) {
    const uint64_t expected = 0xb5ad4eceda1ce2a9 >> (64 - 7 * size);
    const std::string text = std::string(8, '\xff') + varint(expected);
    const uint8_t* end = as_bytes(text).data() + text.size();
    const auto quickest =
        wire::has_quick_pext() ? wire::read_short_varint<true> : wire::read_short_varint<false>;
    for (const auto read : {wire::read_short_varint<false>, quickest}) {
      uint64_t value = 0;
      CHECK_UNARY(read(end, size, value));
      CHECK_EQ(value, expected);
      CHECK_UNARY_FALSE(read(end - 1, size, value));
    }
  }
}

}  // namespace
}  // namespace tfrio::example
