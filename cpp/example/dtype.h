// The types that values have in memory, and conversions to and from the three that records hold.
#pragma once

#include <string>

#include "base/bytes.h"
#include "example/format.h"

namespace tfrio::example {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kFloat32,
  kFloat64,
  kString,  // Each value is a Bytes.
};

inline constexpr uint8_t kValueSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, sizeof(Bytes)};

constexpr size_t size_of(DType dtype) { return kValueSizes[static_cast<int>(dtype)]; }

constexpr Kind kind_of(DType dtype) {
  if (dtype == DType::kString) return Kind::kBytes;
  return dtype >= DType::kFloat16 ? Kind::kFloat : Kind::kInt64;
}

// The dtype that holds a kind's values as they are. An empty Feature may as well be floats.
constexpr DType dtype_of(Kind kind) {
  if (kind == Kind::kBytes) return DType::kString;
  return kind == Kind::kInt64 ? DType::kInt64 : DType::kFloat32;
}

// These throw std::range_error for a value that does not fit. Rounding a float is no error, but
// turning a finite one into infinity is.
void convert(std::span<const int64_t> from, DType to, uint8_t* out);
void convert(std::span<const float> from, DType to, uint8_t* out);
// Only integers are checked here. FloatSurvey checks floats.
void check_storable(const uint8_t* values, size_t count, DType dtype);
[[noreturn]] void refuse(double value, DType dtype);

// These take any number but float16, at any alignment, and check nothing.
void widen_to_int64(const uint8_t* values, size_t count, DType dtype, int64_t* out);
void round_to_float32(const uint8_t* values, size_t count, DType dtype, uint8_t* out);

}  // namespace tfrio::example
