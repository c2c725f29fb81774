#include "example/failures.h"

#include "example/message.h"

namespace tfrio::example {
namespace {

using std::to_string;

// It has fields that an Example lacks, and no feature. The search ends at the first feature.
bool is_other_message(Bytes record) try {
  bool has_other_fields = false;
  Joined joined;
  wire::FieldReader maps(record);
  for (wire::Field map; maps.next(map);) {
    const bool is_map = map.tag == wire::tag(kContextField, wire::kDelimited) ||
                        map.tag == wire::tag(kFeatureListsField, wire::kDelimited);
    if (is_map && map.bytes.empty()) return false;  // An Example of no features has this.
    has_other_fields |= !is_map;
    wire::FieldReader entries(is_map ? map.bytes : Bytes{});
    for (wire::Field field; entries.next(field);) {
      if (field.tag != wire::tag(kEntryField, wire::kDelimited)) {
        has_other_fields = true;
        continue;
      }
      // A nested message may pass for an entry, but its "key" starts with a tag, not with text.
      const auto [key, value] = read_entry(field.bytes, joined);
      if (!key.empty() && key.front() >= ' ') return false;
      if (read_feature(value, joined).kind != Kind::kNone) return false;
      has_other_fields |= !key.empty();
    }
  }
  return has_other_fields;
} catch (const wire::Malformed&) {
  return false;  // Decoding says what is wrong with it.
}

}  // namespace

ParseFailure malformed(const wire::Malformed& error) {
  return ParseFailure(std::string("not a valid Example or SequenceExample: ") + error.what());
}

void refuse_other_message(Bytes record) {
  if (!is_other_message(record)) return;
  throw ParseFailure(
      "the record is not an Example or a SequenceExample, but some other protobuf message: take "
      "its bytes from read_records, and parse them with that message's own class");
}

ParseFailure missing_key(const ColumnSpec& spec, Bytes record) {
  Joined joined;
  const auto keys_in = [&](uint32_t map_field) {
    std::vector<std::string> keys;
    for_each_entry(record, map_field, joined,
                   [&](const Entry& entry) { keys.emplace_back(as_text(entry.key)); });
    return keys;
  };
  const auto others = keys_in(spec.feature_list ? kContextField : kFeatureListsField);
  if (std::ranges::find(others, spec.key) != others.end()) {
    return ParseFailure(spec.feature_list
                            ? "it is a context feature, not a feature list: ask for it in "
                              "features or context_features"
                            : "it is a feature list, not a context feature: ask for it in "
                              "sequence_features");
  }
  ParseFailure failure("it is required but missing");
  failure.keys_present = keys_in(spec.feature_list ? kFeatureListsField : kContextField);
  return failure;
}

void refuse_kind(const ColumnSpec& spec, Kind found) {
  throw ParseFailure("expected " + std::string(name_of(spec.kind())) + " values, found " +
                     std::string(name_of(found)));
}

// Adds a hint where raw bytes begin as a TensorProto does: with a dtype, and then a shape.
void refuse_size(const ColumnSpec& spec, Bytes raw) {
  const std::string expected = spec.width ? to_string(*spec.width * spec.raw_size)
                                          : "a multiple of " + to_string(spec.raw_size);
  std::string text = "expected " + expected + (expected == "1" ? " byte" : " bytes") + ", found " +
                     to_string(raw.size());
  if (raw.size() >= 4 && raw[0] == wire::tag(1, wire::kVarint) && raw[1] < 0x20 &&
      raw[2] == wire::tag(2, wire::kDelimited)) {
    text +=
        "; it looks like the output of serialize_tensor: read it as a string and call parse_tensor";
  }
  throw ParseFailure(text);
}

void refuse_count(const ColumnSpec& spec, size_t found) {
  throw ParseFailure("expected " + to_string(*spec.width) +
                     (spec.width == 1u ? " value" : " values") + ", found " + to_string(found));
}

}  // namespace tfrio::example
