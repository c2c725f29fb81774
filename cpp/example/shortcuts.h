// Shortcuts for tiny Features, of which tables hold dozens a record and sequences hundreds. Each
// matches the usual encoding as a whole, and leaves any other to the general decoder.
#pragma once

#include <array>

#include "example/message.h"

namespace tfrio::example {

// What a Feature looks like that holds one varint, of one to eight bytes.
struct OneVarint {
  uint32_t prefix;
  uint32_t spare_bits;  // Of the word that ends with the varint.
  uint64_t top_bits;    // Set in all its bytes but the last.
};

inline constexpr auto kOneVarints = [] {
  std::array<OneVarint, 8> forms{};
  for (uint32_t size = 1; size <= forms.size(); ++size) {
    const uint32_t spare = 64 - 8 * size;
    forms[size - 1] = {feature_prefix(Kind::kInt64, size), spare, wire::kTopBits >> 8 >> spare};
  }
  return forms;
}();

inline bool append_one_long_int64(Bytes feature, Buffer& out) {
  const size_t size = feature.size() - kPrefixSize;
  if (size - 1 >= wire::kMaxVarintSize) return false;
  if (load<uint32_t>(feature.data()) != feature_prefix(Kind::kInt64, size)) return false;
  const uint8_t* end = feature.data() + feature.size();
  uint64_t value;
  if (wire::read_varint(end - size, end, value) != end) return false;
  out.push(value);
  return true;
}

// The varint's size varies from record to record, so it is decoded without a branch on that.
// `feature` must be the value of an Entry, which has kLookBehind readable bytes before it.
inline bool append_one_int64(Bytes feature, Buffer& out) {
  static_assert(kLookBehind + kPrefixSize + 1 >= 8, "the word that ends with it must be readable");
  const size_t index = feature.size() - kPrefixSize - 1;
  if (index >= kOneVarints.size()) [[unlikely]] {
    return append_one_long_int64(feature, out);
  }
  const OneVarint& form = kOneVarints[index];
  uint64_t word = (load<uint64_t>(&feature.back() - 7) >> form.spare_bits) ^ form.top_bits;
  if (load<uint32_t>(feature.data()) != form.prefix || (word & wire::kTopBits) != 0) return false;
  // Each step closes the gap in pairs of 7, 14 and then 28 bits.
  word -= word >> 1 & 0x3f803f803f803f80;
  word -= 3 * (word >> 2 & 0x0fffc0000fffc000);
  out.push<uint64_t>(static_cast<uint32_t>(word) | word >> 32 << 28);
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

// Appends a FeatureList whose every step is `width` integers below 128, such as characters or tags,
// and returns the number of steps; or else 0. Such steps all have the same size and prefix, so
// their values can be gathered and decoded as one run.
inline size_t append_small_steps(Bytes feature_list, size_t width, Buffer& scratch, Buffer& out) {
  const size_t feature_size = kPrefixSize + width;
  const size_t step_size = 2 + feature_size;
  if (width == 0 || feature_size >= 0x80 || feature_list.size() % step_size != 0) return 0;
  const size_t steps = feature_list.size() / step_size;
  const uint16_t step_prefix = wire::short_header(kStepField, feature_size);

  scratch.clear();
  uint8_t* const run = scratch.reserve(steps * width);
  for (size_t i = 0; i < steps; ++i) {
    const uint8_t* step = feature_list.data() + i * step_size;
    if (load<uint16_t>(step) != step_prefix ||
        load<uint32_t>(step + 2) != feature_prefix(Kind::kInt64, width)) {
      return 0;
    }
    copy_short({step + 2 + kPrefixSize, width}, run + i * width);
  }
  // As many values as bytes means that each took one, and so that every step held `width`.
  const size_t count = steps * width;
  auto* values = reinterpret_cast<int64_t*>(out.reserve(count * sizeof(int64_t)));
  if (wire::decode_varints({run, count}, {values, count}) != count) return 0;
  out.commit(count * sizeof(int64_t));
  return steps;
}

}  // namespace tfrio::example
