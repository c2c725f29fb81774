// Fuzzes the Example and SequenceExample decoder. An input is three bytes that describe a column,
// two that describe a change, and then a record.
#include "example/decoder.h"

#include "fuzz/harness.h"
#include "tests/messages.h"
#include "tests/model.h"

namespace tfrio::fuzz {
namespace {

using example::ColumnSpec;
using example::DType;

// Short keys and long ones are looked up differently.
const std::string kKeys[] = {"i", "f", "b", "a key of more than sixteen bytes"};
constexpr int kDTypes = static_cast<int>(DType::kString) + 1;

enum Flag : uint8_t {
  kFixed = 1,
  kList = 2,
  kRequired = 4,
  kNullable = 8,
  kRaw = 16,
  kBorrow = 32
};

ColumnSpec spec_from(uint8_t flags, uint8_t dtype, uint8_t sizes) {
  ColumnSpec spec;
  spec.key = kKeys[flags >> 6];
  spec.dtype = static_cast<DType>(dtype % kDTypes);
  if (flags & kFixed) spec.width = sizes % 32;
  if (flags & kRaw) spec.raw_size = 1 + sizes / 32;
  spec.feature_list = flags & kList;
  spec.required = flags & kRequired;
  spec.nullable = flags & kNullable;
  return spec;
}

// The last of `count` + 1 offsets, which must start at 0 and ascend.
size_t end_of(const Buffer& offsets, size_t count) {
  const std::span all = offsets.as<int64_t>();
  require(all.size() == count + 1 && all[0] == 0 && std::is_sorted(all.begin(), all.end()),
          "offsets are whole and ascend");
  return all.back();
}

// Arrays are made over a column's buffers, so their sizes have to agree.
void check_column(const ColumnSpec& spec, const example::Column& column, size_t rows) {
  const size_t lists = spec.feature_list ? end_of(column.steps, rows) : rows;
  const size_t count = spec.width ? lists * *spec.width : end_of(column.splits, lists);
  require(column.present.size() == (spec.nullable ? rows : 0), "each row is present or not");
  if (spec.joins_strings()) {
    require(end_of(column.values, count) == column.text.size(), "strings fill their text");
    return;
  }
  require(column.values.size() + column.borrowed.size() == count * spec.value_size(),
          "a column holds the values that it counts");
  if (!spec.views_strings()) return;
  // For AddressSanitizer to see that the strings are still there.
  for (const Bytes value : column.values.as<Bytes>()) std::vector(value.begin(), value.end());
}

// Any record, under a schema that it need not fit.
void decode_blindly(Bytes record, const example::Schema& schema, bool borrow) {
  example::Decoder decoder(schema);
  const size_t rows = borrow ? 1 : 2;
  if (borrow) decoder.borrow();
  decoder.reserve(rows, rows * record.size());
  try {
    for (size_t row = 0; row < rows; ++row) decoder.add(record);
  } catch (const example::ParseFailure&) {
    require(decoder.rows() == 0, "a record fails the first time or never");
    return;
  }
  check_column(schema.columns()[0], decoder.columns()[0], rows);
}

// Two columns of one key view the same strings, of which only one can be moved.
void compare_in_place(Bytes record, ColumnSpec spec) {
  spec.dtype = DType::kString;
  spec.raw_size = 0;
  spec.nullable = false;
  const example::Schema schema({spec, spec});
  example::Decoder viewing(schema), moving(schema);
  try {
    viewing.add(record);
  } catch (const example::ParseFailure&) {
    return;
  }
  std::vector<uint8_t> first(record.begin(), record.end()), second = first;
  viewing.add(record);
  moving.add_in_place(first);
  moving.add_in_place(second);
  for (const example::Column& column : moving.columns()) {
    require(std::ranges::equal(column.values.as<Bytes>(), viewing.columns()[0].values.as<Bytes>(),
                               {}, as_text, as_text),
            "decoding in place gives the same strings");
  }
}

// The pattern of a record, on that record and on one with a byte changed.
void compare_pattern_with_search(Bytes record, const ColumnSpec& spec, bool exhaustive,
                                 uint8_t position, uint8_t change) {
  std::vector<ColumnSpec> specs{spec};
  for (const uint8_t key : {0, 1, 2}) {
    constexpr DType kUsual[] = {DType::kInt64, DType::kFloat32, DType::kString};
    const uint8_t flags = key << 6 | (position & kFixed);
    if (kKeys[key] != spec.key) specs.push_back(spec_from(flags, static_cast<int>(kUsual[key]), 1));
  }
  std::vector<uint8_t> changed(record.begin(), record.end());
  if (position < changed.size()) changed[position] ^= change;
  require(
      test::pattern_changes_nothing(example::Schema(specs, exhaustive), {record, changed, record}),
      "a pattern decodes as a search does");
}

// A valid record, under the schema that it fits. A ParseFailure here is a finding.
void compare_with_plain_parser(Bytes record) {
  test::Model model;
  try {
    model = test::parse_plainly(record);
  } catch (const wire::Malformed&) {
    return;
  }
  std::erase_if(model.feature_lists, [](const auto& entry) {
    const std::vector<test::Feature>& steps = entry.second;
    return std::any_of(steps.begin(), steps.end(),
                       [&](const auto& step) { return step.kind != steps[0].kind; });
  });
  require(test::decodes_to(record, model, false), "the decoder agrees with a plain parser");
  require(test::decodes_to(record, model, true), "it does so with fixed widths too");
  require(test::parse_plainly(test::encode(model)) == model, "values survive the encoder");
}

}  // namespace

std::vector<std::string> seeds() {
  using namespace test;
  const Entries scalars{{kKeys[0], int64_list({300})},
                        {kKeys[1], float_list({0.5})},
                        {kKeys[2], bytes_list({"one"})}};
  const Entries lists{{kKeys[0], int64_list({0, 1, 127, 128, 70'000, -1, INT64_MIN})},
                      {kKeys[1], float_list({1, -1e30f, 65'520})},
                      {kKeys[2], bytes_list({"", "two"})},
                      {kKeys[3], int64_list(std::vector<int64_t>(100, 200))}};
  const Entries image{{kKeys[2], bytes_list({"before", std::string(600, 'x'), "", "after"})}};
  Entries steps, pieces;
  for (const auto& [key, feature] : scalars) {
    steps.emplace_back(key, feature_list({feature, feature}));
    pieces.emplace_back(key, feature + field(9, wire::kVarint, "\1") + feature);
  }
  std::vector<std::string> inputs;
  for (const std::string& record : {example_of(scalars), example_of(lists), example_of(pieces),
                                    example_of(image), sequence_example_of(scalars, steps)}) {
    for (const DType dtype : {DType::kInt64, DType::kFloat32, DType::kString}) {
      const int key = 3 - static_cast<int>(example::kind_of(dtype));
      inputs.push_back(std::string{static_cast<char>(key << 6), static_cast<char>(dtype), 1, 9, 1} +
                       record);
    }
  }
  return inputs;
}

void test_one(Bytes input) {
  const uint8_t flags = take_byte(input), dtype = take_byte(input), sizes = take_byte(input);
  const uint8_t position = take_byte(input), change = take_byte(input);
  // A copy, so that reading before the record is caught as well as reading after it.
  const std::vector<uint8_t> record(input.begin(), input.end());
  const bool exhaustive = dtype >= 0x80;
  decode_blindly(record, example::Schema({spec_from(flags, dtype, sizes)}, exhaustive),
                 flags & kBorrow);
  compare_in_place(record, spec_from(flags, dtype, sizes));
  compare_pattern_with_search(record, spec_from(flags, dtype, sizes), exhaustive, position, change);
  compare_with_plain_parser(record);
  compare_varint_kernels(record);
}

}  // namespace tfrio::fuzz
