// Shortcuts for tiny Features, of which tables hold dozens a record and sequences hundreds. Each
// matches the usual encoding as a whole, and leaves any other to the general decoder.
#pragma once

#include "example/message.h"
#include "wire/short_varint.h"

namespace tfrio::example {

// Appends packed values that are one varint. They must be in the Feature of an Entry, which has
// kLookBehind readable bytes before it.
inline bool append_one_varint(Bytes packed, Buffer& out) {
  static_assert(kLookBehind + kPrefixSize + 1 >= 8, "the word that ends with it must be readable");
  const uint8_t* const end = packed.data() + packed.size();
  uint64_t value;
  if (packed.size() - 1 < wire::kMaxShortSize) [[likely]] {
    if (!wire::read_short_varint<false>(end, packed.size(), value)) return false;
  } else if (wire::read_varint(packed.data(), end, value) != end) {
    return false;
  }
  out.push(value);
  return true;
}

inline bool append_one_int64(Bytes feature, Buffer& out) {
  const size_t size = feature.size() - kPrefixSize;
  return size <= wire::kMaxVarintSize &&
         load<uint32_t>(feature.data()) == feature_prefix(Kind::kInt64, size) &&
         append_one_varint(feature.subspan(kPrefixSize), out);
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
  constexpr size_t kStepPrefixSize = 2 + kPrefixSize;
  const size_t feature_size = kPrefixSize + width;
  const size_t step_size = kStepPrefixSize + width;
  if (width == 0 || feature_size >= 0x80 || feature_list.size() % step_size != 0) return 0;
  const size_t steps = feature_list.size() / step_size;

  // Values are copied in chunks, which may run over into the next step but not past the last.
  constexpr size_t kChunk = 16;
  const uint64_t prefix = wire::short_header(kStepField, feature_size) |
                          uint64_t{feature_prefix(Kind::kInt64, width)} << 16;
  scratch.clear();
  uint8_t* const run = scratch.reserve(steps * width + kChunk);
  uint8_t* to = run;
  uint64_t differences = 0;
  const uint8_t* step = feature_list.data();
  const uint8_t* const end = step + feature_list.size();
  for (; static_cast<size_t>(end - step) >= step_size + kChunk; step += step_size, to += width) {
    differences |= load<uint64_t>(step) ^ prefix;
    std::memcpy(to, step + kStepPrefixSize, kChunk);
    for (size_t i = kChunk; i < width; i += kChunk) [[unlikely]] {
      std::memcpy(to + i, step + kStepPrefixSize + i, kChunk);
    }
  }
  for (; step != end; step += step_size) {
    differences |= (load<uint16_t>(step) | uint64_t{load<uint32_t>(step + 2)} << 16) ^ prefix;
    to = copy_bytes({step + kStepPrefixSize, width}, to);
  }
  if (differences << 8 * (8 - kStepPrefixSize) != 0) return 0;

  // As many values as bytes means that each took one, and so that every step held `width`.
  const size_t count = steps * width;
  auto* values = reinterpret_cast<int64_t*>(out.reserve(count * sizeof(int64_t)));
  if (wire::decode_varints({run, count}, {values, count}) != count) return 0;
  out.commit(count * sizeof(int64_t));
  return steps;
}

}  // namespace tfrio::example
