// The messages, by field number:
//
//   Example, SequenceExample   1 features or context: map;  2 feature_lists: map
//   map                        1 entry, repeated
//   entry                      1 key;  2 value: Feature or FeatureList
//   FeatureList                1 Feature, repeated, one a step
//   Feature                    one list, whose field number is its Kind
//   list                       1 values: repeated bytes, packed floats or packed varints
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "wire/fields.h"

namespace tfrio::example {

inline constexpr uint32_t kContextField = 1;
inline constexpr uint32_t kFeatureListsField = 2;
inline constexpr uint32_t kEntryField = 1;
inline constexpr uint32_t kKeyField = 1;
inline constexpr uint32_t kValueField = 2;
inline constexpr uint32_t kStepField = 1;
inline constexpr uint32_t kValuesField = 1;

enum class Kind : uint8_t { kNone = 0, kBytes = 1, kFloat = 2, kInt64 = 3 };

constexpr std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"no values", "bytes", "float32", "int64"};
  return kNames[static_cast<int>(kind)];
}

// The order of a map's keys in protobuf's deterministic serialization: a prefix comes last.
inline bool key_comes_before(std::string_view left, std::string_view right) {
  const size_t shared = std::min(left.size(), right.size());
  const int order = left.compare(0, shared, right, 0, shared);
  return order != 0 ? order < 0 : left.size() > right.size();
}

// The four bytes before the values of a short Feature: two tags, each with its length.
constexpr uint32_t feature_prefix(Kind kind, size_t values_size) {
  const auto size = static_cast<uint32_t>(values_size);
  return wire::tag(static_cast<uint32_t>(kind), wire::kDelimited) | (size + 2) << 8 |
         wire::tag(kValuesField, wire::kDelimited) << 16 | size << 24;
}

inline constexpr size_t kPrefixSize = 4;

// In a record, three tags and three lengths come before the key and the value of any entry. Copies
// are padded to match, so that this many bytes before one that is not empty can always be read.
inline constexpr size_t kLookBehind = 6;

}  // namespace tfrio::example
