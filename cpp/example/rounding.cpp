#include "example/rounding.h"

namespace tfrio::example {
namespace {

constexpr double kRoundsToInfinity = 0x1.ffffffp127;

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

void FloatSurvey::add_doubles(const uint8_t* values, size_t count) {
  const auto at = [values](size_t i) { return load<double>(values + i * sizeof(double)); };
  size_t first = 0;
  while (first < count && !has_fraction_) add(at(first++));

  // Only overflow is left to find. Adding to an exponent field of 2^127 or more carries into the
  // sign bit, and this loop is vectorised for any CPU.
  constexpr uint64_t kSign = uint64_t{1} << 63;
  constexpr uint64_t kCarry = kSign - std::bit_cast<uint64_t>(0x1p127);
  uint64_t seen = 0;
  for (size_t i = first; i < count; ++i) seen |= (std::bit_cast<uint64_t>(at(i)) & ~kSign) + kCarry;
  for (size_t i = first; seen & kSign && i < count; ++i) add(at(i));
}

}  // namespace tfrio::example
