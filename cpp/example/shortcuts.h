// Shortcuts for tiny Features, of which tables hold dozens a record and sequences hundreds. Each
// matches the usual encoding as a whole, and leaves any other to the general decoder.
#pragma once

#include "example/message.h"
#include "example/schema.h"

namespace tfrio::example {

// The four bytes before the values of a short Feature: two tags, each with its length.
constexpr uint32_t feature_prefix(Kind kind, size_t values_size) {
  const auto size = static_cast<uint32_t>(values_size);
  return wire::tag(static_cast<uint32_t>(kind), wire::kDelimited) | (size + 2) << 8 |
         wire::tag(kValuesField, wire::kDelimited) << 16 | size << 24;
}

inline constexpr size_t kPrefixSize = 4;

inline bool append_one_int64(Bytes feature, Buffer& out) {
  const size_t size = feature.size() - kPrefixSize;
  if (size - 1 >= wire::kMaxVarintSize) return false;
  if (load<uint32_t>(feature.data()) != feature_prefix(Kind::kInt64, size)) return false;
  const uint8_t* end = feature.data() + feature.size();
  if (size > 8) [[unlikely]] {
    uint64_t value;
    if (wire::read_varint(end - size, end, value) != end) return false;
    out.push(value);
    return true;
  }

  // The varint's size varies from record to record, so it is decoded without a branch on that.
  static_assert(kLookBehind + kPrefixSize + 1 >= 8, "the word that ends with it must be readable");
  constexpr uint64_t kHighBits = 0x8080808080808080;
  const unsigned spare = 64 - 8 * size;
  uint64_t word = load<uint64_t>(end - 8) >> spare;
  if ((word & kHighBits) != kHighBits >> 8 >> spare) return false;
  word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
  word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
  out.push<uint64_t>((word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4);
  return true;
}

inline bool append_one_float(Bytes feature, Buffer& out) {
  if (feature.size() != kPrefixSize + sizeof(float)) return false;
  if (load<uint32_t>(feature.data()) != feature_prefix(Kind::kFloat, sizeof(float))) return false;
  out.push(load<uint32_t>(feature.data() + kPrefixSize));
  return true;
}

inline bool append_one_string(Bytes feature, Buffer& out) {
  Bytes list;
  Bytes value;
  if (!is_one_field(feature, static_cast<uint32_t>(Kind::kBytes), list)) return false;
  if (!is_one_field(list, kValuesField, value)) return false;
  out.emplace<Bytes>(value.data(), value.size());
  return true;
}

// `feature` must be the value of an Entry, which always has kLookBehind readable bytes before it.
inline bool append_scalar(Schema::Step::Path path, Bytes feature, Buffer& out) {
  if (path == Schema::Step::kOneInt64) return append_one_int64(feature, out);
  if (path == Schema::Step::kOneFloat) return append_one_float(feature, out);
  return path == Schema::Step::kOneString && append_one_string(feature, out);
}

// Appends a FeatureList whose every step is `width` integers below 128, such as characters or tags,
// and returns the number of steps; or else 0. Such steps all have the same size and prefix, so
// their values can be gathered and decoded as one run.
inline size_t append_small_steps(Bytes feature_list, size_t width, Buffer& scratch, Buffer& out) {
  const size_t feature_size = kPrefixSize + width;
  const size_t step_size = 2 + feature_size;
  if (width == 0 || feature_size >= 0x80 || feature_list.size() % step_size != 0) return 0;
  const size_t steps = feature_list.size() / step_size;
  const uint16_t step_prefix = wire::tag(kStepField, wire::kDelimited) | feature_size << 8;

  scratch.clear();
  uint8_t* const run = scratch.reserve(steps * width);
  for (size_t i = 0; i < steps; ++i) {
    const uint8_t* step = feature_list.data() + i * step_size;
    if (load<uint16_t>(step) != step_prefix ||
        load<uint32_t>(step + 2) != feature_prefix(Kind::kInt64, width)) {
      return 0;
    }
    std::memcpy(run + i * width, step + 2 + kPrefixSize, width);
  }
  // As many values as bytes means that each took one, and so that every step held `width`.
  const size_t count = steps * width;
  auto* values = reinterpret_cast<int64_t*>(out.reserve(count * sizeof(int64_t)));
  if (wire::decode_varints({run, count}, {values, count}) != count) return 0;
  out.commit(count * sizeof(int64_t));
  return steps;
}

}  // namespace tfrio::example
