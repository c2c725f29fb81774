#include "example/rounding.h"

#include <algorithm>

namespace tfrio::example {
namespace {

constexpr double kRoundsToInfinity = 0x1.ffffffp127;
constexpr size_t kBlock = 32;

// These two test a block of doubles with integer operations, which any CPU has vectors for.

bool are_below(const uint8_t* block, double limit) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const uint64_t carry = kSign - std::bit_cast<uint64_t>(limit);
  uint64_t seen = 0;
  for (size_t i = 0; i < kBlock; ++i) seen |= (load<uint64_t>(block + i * 8) & ~kSign) + carry;
  return seen < kSign;
}

bool are_whole(const uint8_t* block) {
  uint64_t differences = 0;
  for (size_t i = 0; i < kBlock; ++i) {
    const double magnitude = std::fabs(load<double>(block + i * 8));
    const double rounded = magnitude + 0x1p52 - 0x1p52;
    differences |= std::bit_cast<uint64_t>(magnitude) ^ std::bit_cast<uint64_t>(rounded);
  }
  return differences == 0;
}

bool is_id_like(uint64_t magnitude) {
  const bool is_changed = static_cast<uint64_t>(static_cast<float>(magnitude)) != magnitude;
  while (is_changed && magnitude % 10 == 0) magnitude /= 10;
  return is_changed && magnitude >= 1'000'000;
}

}  // namespace

void FloatSurvey::add(int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  if (!first_id_like_ && is_id_like(value < 0 ? -bits : bits)) first_id_like_ = value;
}

void FloatSurvey::add(const uint8_t* values, size_t count, DType dtype) {
  if (dtype == DType::kFloat64) return add_doubles(values, count);
  for (size_t i = 0; i < count; ++i, values += size_of(dtype)) {
    if (dtype == DType::kFloat32) {
      add(double{load<float>(values)});
    } else {
      int64_t integer;
      widen_to_int64(values, 1, dtype, &integer);
      add(integer);
    }
  }
}

void FloatSurvey::add_large(double value) {
  const double magnitude = std::fabs(value);
  if (magnitude >= kRoundsToInfinity && !std::isinf(value)) refuse(value, DType::kFloat32);
  if (first_id_like_ || !(magnitude < 0x1p63)) return;
  const auto whole = static_cast<uint64_t>(magnitude);
  if (whole != magnitude || is_id_like(whole)) first_id_like_ = value;
}

// Most blocks hold nothing new, which takes far less time to tell than adding their values does.
void FloatSurvey::add_doubles(const uint8_t* values, size_t count) {
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t size = std::min(count - first, kBlock);
    const uint8_t* block = values + first * sizeof(double);
    if (size == kBlock && (has_fraction_ ? are_below(block, 0x1p127)
                                         : are_below(block, kAlwaysExact) && are_whole(block))) {
      continue;
    }
    for (size_t i = 0; i < size; ++i) add(load<double>(block + i * sizeof(double)));
  }
}

}  // namespace tfrio::example
