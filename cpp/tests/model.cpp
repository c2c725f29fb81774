#include "tests/model.h"

#include <deque>

#include "example/encoder.h"

namespace tfrio::test {
namespace {

using example::ColumnSpec;
using example::Kind;
using wire::for_each_delimited;
using wire::tag;

void merge_list(Bytes list, Feature& feature) {
  const auto add_integer = [&](uint64_t value) {
    feature.values.emplace_back(reinterpret_cast<const char*>(&value), sizeof value);
  };
  wire::FieldReader reader(list);
  for (wire::Field field; reader.next(field);) {
    const bool is_delimited = field.tag == tag(1, wire::kDelimited);
    if (feature.kind == Kind::kBytes && is_delimited) {
      feature.values.emplace_back(as_text(field.bytes));
    } else if (feature.kind == Kind::kFloat &&
               (is_delimited || field.tag == tag(1, wire::kFixed32))) {
      if (field.bytes.size() % 4 != 0) throw wire::Malformed("part of a float");
      for (size_t i = 0; i < field.bytes.size(); i += 4) {
        feature.values.emplace_back(as_text(field.bytes.subspan(i, 4)));
      }
    } else if (feature.kind == Kind::kInt64 && field.tag == tag(1, wire::kVarint)) {
      add_integer(field.value);
    } else if (feature.kind == Kind::kInt64 && is_delimited) {
      const uint8_t* end = field.bytes.data() + field.bytes.size();
      for (const uint8_t* in = field.bytes.data(); in != end;) {
        uint64_t value;
        in = wire::read_varint(in, end, value);
        if (!in) throw wire::Malformed("part of a varint");
        add_integer(value);
      }
    }
  }
}

void merge(Bytes message, Feature& feature) {
  wire::FieldReader reader(message);
  for (wire::Field field; reader.next(field);) {
    for (const Kind kind : {Kind::kBytes, Kind::kFloat, Kind::kInt64}) {
      if (field.tag != tag(static_cast<uint32_t>(kind), wire::kDelimited)) continue;
      if (feature.kind != kind) feature = {kind, {}};
      merge_list(field.bytes, feature);
    }
  }
}

void merge(Bytes message, std::vector<Feature>& steps) {
  for_each_delimited(message, 1, [&](Bytes step) { merge(step, steps.emplace_back()); });
}

template <typename Value>
void merge(Bytes message, std::map<std::string, Value>& map) {
  for_each_delimited(message, 1, [&](Bytes entry) {
    std::string key;
    Value value;
    for_each_delimited(entry, 1, [&](Bytes text) { key = as_text(text); });
    for_each_delimited(entry, 2, [&](Bytes piece) { merge(piece, value); });
    map[key] = std::move(value);
  });
}

// The context's features and then the feature lists, each as a run of lists.
struct Keyed {
  std::string key;
  std::span<const Feature> lists;
  bool feature_list;

  Kind kind() const { return lists.empty() ? Kind::kNone : lists[0].kind; }
};

std::vector<Keyed> flatten(const Model& model) {
  std::vector<Keyed> all;
  for (const auto& [key, feature] : model.context) all.push_back({key, {&feature, 1}, false});
  for (const auto& [key, steps] : model.feature_lists) all.push_back({key, steps, true});
  return all;
}

// The contents of every column, or else the failure and its row.
std::vector<std::string> outcome_of(const example::Schema& schema,
                                    std::initializer_list<Bytes> records, bool learns_pattern) {
  example::Decoder decoder(schema);
  decoder.reserve(learns_pattern ? example::Decoder::kRowsWorthPattern : 1, 10'000);
  try {
    for (const Bytes record : records) decoder.add(record);
  } catch (const example::ParseFailure& failure) {
    return {failure.what(), failure.key.value_or(""), std::to_string(decoder.rows())};
  }
  std::vector<std::string> parts;
  for (size_t i = 0; i < decoder.columns().size(); ++i) {
    const example::Column& column = decoder.columns()[i];
    for (const Bytes string : decoder.strings_in(i)) parts.emplace_back(as_text(string));
    if (!schema.columns()[i].views_strings()) parts.emplace_back(as_text(column.values.bytes()));
    for (const Buffer* part : {&column.splits, &column.steps, &column.present, &column.text}) {
      parts.emplace_back(as_text(part->bytes()));
    }
  }
  return parts;
}

}  // namespace

Model parse_plainly(Bytes record) {
  Model model;
  for_each_delimited(record, 1, [&](Bytes map) { merge(map, model.context); });
  for_each_delimited(record, 2, [&](Bytes map) { merge(map, model.feature_lists); });
  return model;
}

std::vector<std::string> list_at(const ColumnSpec& spec, const example::Column& column,
                                 size_t index) {
  const auto bound = [&](size_t i) -> size_t {
    return spec.width ? i * *spec.width : column.splits.as<int64_t>()[i];
  };
  std::vector<std::string> values;
  for (size_t i = bound(index); i < bound(index + 1); ++i) {
    const Bytes value = column.values.bytes().subspan(i * spec.value_size(), spec.value_size());
    values.emplace_back(as_text(spec.views_strings() ? load<Bytes>(value.data()) : value));
  }
  return values;
}

bool decodes_to(Bytes record, const Model& model, bool fixed_widths) {
  const std::vector<Keyed> expected = flatten(model);
  std::vector<ColumnSpec> specs;
  for (const Keyed& keyed : expected) {
    ColumnSpec& spec = specs.emplace_back();
    spec.key = keyed.key;
    spec.dtype = example::dtype_of(keyed.kind());
    spec.feature_list = keyed.feature_list;
    spec.required = true;
    spec.no_kind_is_missing = false;
    if (fixed_widths && !keyed.feature_list) spec.width = keyed.lists[0].values.size();
  }
  const example::Schema schema(specs);
  example::Decoder decoder(schema);
  decoder.add(record);
  for (size_t i = 0; i < specs.size(); ++i) {
    const example::Column& column = decoder.columns()[i];
    const std::span lists = expected[i].lists;
    if (specs[i].feature_list && column.steps.as<size_t>()[1] != lists.size()) return false;
    for (size_t step = 0; step < lists.size(); ++step) {
      if (list_at(specs[i], column, step) != lists[step].values) return false;
    }
  }
  return true;
}

bool pattern_changes_nothing(const example::Schema& schema, std::initializer_list<Bytes> records) {
  return outcome_of(schema, records, true) == outcome_of(schema, records, false);
}

std::vector<uint8_t> encode(const Model& model) {
  std::deque<Buffer> memory;
  example::Encoder encoder;
  for (const Keyed& keyed : flatten(model)) {
    example::InputColumn& column = encoder.add_column(keyed.key, keyed.feature_list);
    column.kind = keyed.kind();
    if (keyed.feature_list) column.steps = {0, std::ssize(keyed.lists)};
    for (const Feature& list : keyed.lists) {
      Buffer& values = memory.emplace_back();
      for (const std::string& value : list.values) {
        list.kind == Kind::kBytes ? values.push(as_bytes(value)) : values.append(as_bytes(value));
      }
      column.lists.push_back({values.data(), list.values.size(), example::dtype_of(list.kind)});
    }
  }
  encoder.finish(!model.feature_lists.empty());
  const size_t size = encoder.prepare(0);
  std::vector<uint8_t> record(size + example::Encoder::kSlack);
  encoder.write(record.data());
  return {record.begin(), record.begin() + size};
}

}  // namespace tfrio::test
