#include <doctest.h>

#include <numeric>
#include <random>

#include "example/shortcuts.h"
#include "tests/guarded.h"
#include "tests/messages.h"
#include "tests/model.h"

namespace tfrio::example {
namespace {

using namespace test;

ColumnSpec spec_of(std::string key, DType dtype, std::optional<size_t> width = {}) {
  ColumnSpec spec;
  spec.key = std::move(key);
  spec.dtype = dtype;
  spec.width = width;
  spec.required = true;
  return spec;
}

template <typename T>
std::vector<T> values_in(const Buffer& buffer) {
  return {buffer.as<T>().begin(), buffer.as<T>().end()};
}

std::vector<int64_t> integers_in(const std::string& record) {
  const Schema schema({spec_of("x", DType::kInt64)});
  Decoder decoder(schema);
  decoder.add(as_bytes(record));
  return values_in<int64_t>(decoder.columns()[0].values);
}

Feature draw_feature(Kind kind, std::mt19937_64& random) {
  constexpr size_t kCounts[] = {0, 1, 1, 1, 2, 9, 130, 1100};
  Feature feature{kind, std::vector<std::string>(kCounts[random() % std::size(kCounts)])};
  for (std::string& value : feature.values) {
    const uint64_t bits = random(), number = bits >> random() % 64;
    value.assign(reinterpret_cast<const char*>(&number), sizeof number);
    value.resize(kind == Kind::kBytes ? bits % 40 : size_of(dtype_of(kind)));
  }
  return feature;
}

Model draw_model(std::mt19937_64& random) {
  Model model;
  for (size_t keys = random() % 8; keys > 0; --keys) {
    const std::string key(random() % 24, 'k');
    const auto kind = static_cast<Kind>(1 + random() % 3);
    if (random() % 3 != 0) {
      model.context[key] = draw_feature(kind, random);
      continue;
    }
    std::vector<Feature> steps(random() % 4);
    for (Feature& step : steps) step = draw_feature(kind, random);
    model.feature_lists[key] = steps;
  }
  return model;
}

TEST_CASE("the encoder writes protobuf's own bytes") {
  const std::string record =
      sequence_example_of({{"b", bytes_list({"", "two"})},
                           {"e", int64_list({})},
                           {"f", float_list({0.5, -1})},
                           {"i", int64_list({1, 300, -1})},
                           {"none", ""}},
                          {{"s", feature_list({int64_list({7}), int64_list({})})}});
  CHECK_EQ(std::string(as_text(encode(parse_plainly(as_bytes(record))))), record);
}

TEST_CASE("random records survive the encoder and the decoder, which reads nothing outside them") {
  std::mt19937_64 random(1);
  Guarded<uint8_t> memory(1 << 20);
  for (int round = 0; round < 200; ++round) {
    INFO("round ", round);
    const Model model = draw_model(random);
    const std::vector<uint8_t> record = encode(model);
    REQUIRE_UNARY(parse_plainly(record) == model);
    REQUIRE_UNARY(decodes_to(memory.before_guard(record), model, round % 2));
    REQUIRE_UNARY(decodes_to(memory.after_guard(record), model, round % 2));
  }
}

TEST_CASE("the decoder takes every encoding that protobuf does") {
  const std::vector<int64_t> expected{1, -2};
  const std::string unknown = field(9, wire::kVarint, varint(5));
  const std::string first = int64_list({1}), second = int64_list({-2}), both = int64_list(expected);
  const std::string unpacked =
      field(1, wire::kVarint, varint(1)) + field(1, wire::kVarint, varint(-2));
  const auto of_entry = [](const std::string& entry) { return delimited(1, delimited(1, entry)); };
  const Entries encodings{
      {"unpacked", example_of({{"x", delimited(3, unpacked)}})},
      {"a list in pieces", example_of({{"x", first + second}})},
      {"a kind replaced", example_of({{"x", first + float_list({3}) + both}})},
      {"a key repeated", example_of({{"x", first}, {"x", both}})},
      {"a map in pieces", example_of({{"x", first}}) + example_of({{"x", both}})},
      {"the key last", of_entry(delimited(2, both) + delimited(1, "x"))},
      {"a value in pieces",
       of_entry(delimited(1, "x") + delimited(2, first) + delimited(2, second))},
      {"unknown fields", unknown + example_of({{"x", unknown + both + unknown}})},
  };
  for (const auto& encoding : encodings) {
    INFO(encoding.first);
    CHECK_UNARY(integers_in(encoding.second) == expected);
  }
}

TEST_CASE("steps of small integers are decoded together, and any change to one is noticed") {
  Guarded<uint8_t> memory(1000);
  for (const size_t width : {1, 2, 15, 16, 17, 40}) {
    std::vector<int64_t> values(5 * width);
    std::iota(values.begin(), values.end(), 0);
    for (int64_t& value : values) value %= 128;
    std::vector<std::string> steps;
    for (auto step = values.begin(); step != values.end(); step += width) {
      steps.push_back(int64_list({step, step + width}));
    }
    const std::string list = feature_list(steps);
    Buffer scratch, out;
    CHECK_EQ(append_small_steps(memory.before_guard(as_bytes(list)), width, scratch, out), 5);
    CHECK_UNARY(values_in<int64_t>(out) == values);
    for (size_t i = 0; i < list.size(); ++i) {
      std::string changed = list;
      changed[i] ^= 0x80;
      CHECK_EQ(append_small_steps(as_bytes(changed), width, scratch, out), 0);
    }
  }
}

TEST_CASE("the decoder refuses every cut of a record") {
  const std::string record = example_of({{"x", int64_list({1, 300, -1})}});
  for (size_t size = 0; size < record.size(); ++size) {
    CHECK_THROWS_AS(integers_in(record.substr(0, size)), ParseFailure);
  }
}

TEST_CASE("a record that does not fit names the key, and leaves the rows before it whole") {
  const Schema schema({spec_of("x", DType::kInt8, 2)});
  for (const std::string& misfit : {int64_list({1}), int64_list({1, 128}), float_list({1, 2})}) {
    Decoder decoder(schema);
    decoder.add(as_bytes(example_of({{"x", int64_list({-128, 127})}})));
    std::optional<std::string> key;
    try {
      decoder.add(as_bytes(example_of({{"x", misfit}})));
    } catch (const ParseFailure& failure) {
      key = failure.key;
    }
    CHECK_UNARY(key == "x");
    CHECK_EQ(decoder.rows(), 1);
    CHECK_EQ(values_in<int8_t>(decoder.columns()[0].values).at(0), -128);
    CHECK_EQ(values_in<int8_t>(decoder.columns()[0].values).at(1), 127);
  }
}

TEST_CASE("decoding into the caller's memory stays inside it") {
  Guarded<uint8_t> memory(4096);
  for (size_t width = 1; width < 100; ++width) {
    const std::vector<int64_t> values(width, 300);
    const Schema schema({spec_of("x", DType::kInt64, width)});
    const std::span<uint8_t> out = memory.all().last(width * sizeof(int64_t));
    Decoder decoder(schema);
    decoder.decode_into(0, out);
    decoder.add(as_bytes(example_of({{"x", int64_list(values)}})));
    CHECK_UNARY(decoder.columns()[0].values.data() == out.data());
    CHECK_UNARY(values_in<int64_t>(decoder.columns()[0].values) == values);

    Decoder overfed(schema);
    overfed.decode_into(0, out);
    const std::string record = example_of({{"x", int64_list(std::vector<int64_t>(width + 9, 1))}});
    CHECK_THROWS_AS(overfed.add(as_bytes(record)), ParseFailure);
  }
}

}  // namespace
}  // namespace tfrio::example
