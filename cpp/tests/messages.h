// Protobuf messages put together by hand, apart from the encoder. The fuzz targets use these too.
#pragma once

#include <string>
#include <vector>

#include "wire/fields.h"

namespace tfrio::test {

inline std::string varint(uint64_t value) {
  uint8_t bytes[wire::kMaxVarintSize];
  return std::string(bytes, wire::write_varint(value, bytes));
}

inline std::string varints(const std::vector<int64_t>& values) {
  std::string packed;
  for (const int64_t value : values) packed += varint(value);
  return packed;
}

inline std::string field(uint32_t number, wire::Type type, const std::string& value) {
  return varint(wire::tag(number, type)) + value;
}

inline std::string delimited(uint32_t number, const std::string& body) {
  return field(number, wire::kDelimited, varint(body.size()) + body);
}

// These three give a Feature.
inline std::string bytes_list(const std::vector<std::string>& values) {
  std::string list;
  for (const std::string& value : values) list += delimited(1, value);
  return delimited(1, list);
}

inline std::string float_list(const std::vector<float>& values) {
  const std::string packed(reinterpret_cast<const char*>(values.data()), 4 * values.size());
  return delimited(2, values.empty() ? "" : delimited(1, packed));
}

inline std::string int64_list(const std::vector<int64_t>& values) {
  return delimited(3, values.empty() ? "" : delimited(1, varints(values)));
}

inline std::string feature_list(const std::vector<std::string>& features) {
  std::string list;
  for (const std::string& feature : features) list += delimited(1, feature);
  return list;
}

using Entries = std::vector<std::pair<std::string, std::string>>;

inline std::string map_of(const Entries& entries) {
  std::string map;
  for (const auto& [key, value] : entries)
    map += delimited(1, delimited(1, key) + delimited(2, value));
  return map;
}

inline std::string example_of(const Entries& features) { return delimited(1, map_of(features)); }

inline std::string sequence_example_of(const Entries& context, const Entries& feature_lists) {
  return example_of(context) + delimited(2, map_of(feature_lists));
}

}  // namespace tfrio::test
