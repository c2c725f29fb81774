#include "example/dtype.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <stdexcept>
#include <type_traits>

namespace tfrio::example {
namespace {

// Calls `visit` with a zero of the C++ type. A bool is a byte, which NumPy lets be more than 1.
template <typename Visit>
void with_integer_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kBool:
    case DType::kUInt8:
      return visit(uint8_t{});
    case DType::kUInt16:
      return visit(uint16_t{});
    case DType::kUInt32:
      return visit(uint32_t{});
    case DType::kUInt64:
      return visit(uint64_t{});
    default:
      throw std::logic_error("not an integer dtype");
  }
}

[[noreturn]] void refuse(const std::string& value, DType dtype) {
  constexpr const char* kNames[] = {"bool",   "int8",   "int16",  "int32",   "int64",   "uint8",
                                    "uint16", "uint32", "uint64", "float16", "float32", "float64"};
  throw std::range_error(value + " does not fit in " + kNames[static_cast<int>(dtype)]);
}

uint16_t to_float16(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude);
  if (std::isnan(value)) return sign | 0x7e00 | (bits >> 13 & 0x3ff);
  if (std::isinf(value)) return sign | 0x7c00;
  if (magnitude >= 65520) example::refuse(value, DType::kFloat16);
  if (magnitude < 0x1p-14f) return sign | static_cast<uint32_t>(std::lrint(magnitude * 0x1p24f));
  // Move the exponent's bias from 127 to 15, and round 13 bits away, ties to even.
  return sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}

}  // namespace

void refuse(double value, DType dtype) {
  char text[32];
  std::snprintf(text, sizeof text, "%g", value);
  refuse(text, dtype);
}

void convert(std::span<const int64_t> from, DType to, uint8_t* out) {
  with_integer_type(to, [&]<typename T>(T) {
    constexpr int64_t kLowest = std::numeric_limits<T>::min();
    const int64_t highest =
        to == DType::kBool ? 1 : std::min<uint64_t>(std::numeric_limits<T>::max(), INT64_MAX);
    // Each range holds a power of two of values, so one OR finds any that is outside it.
    const uint64_t span = static_cast<uint64_t>(highest) - static_cast<uint64_t>(kLowest);
    uint64_t seen = 0;
    for (size_t i = 0; i < from.size(); ++i) {
      seen |= static_cast<uint64_t>(from[i]) - static_cast<uint64_t>(kLowest);
      store(out + i * sizeof(T), static_cast<T>(from[i]));
    }
    if (seen <= span) return;
    for (const int64_t value : from) {
      if (value < kLowest || value > highest) refuse(std::to_string(value), to);
    }
  });
}

void convert(std::span<const float> from, DType to, uint8_t* out) {
  if (to == DType::kFloat64) {
    for (size_t i = 0; i < from.size(); ++i) store<double>(out + i * 8, from[i]);
  } else {
    for (size_t i = 0; i < from.size(); ++i) store(out + i * 2, to_float16(from[i]));
  }
}

void check_storable(const uint8_t* values, size_t count, DType dtype) {
  if (dtype != DType::kUInt64) return;
  for (size_t i = 0; i < count; ++i) {
    const auto value = load<uint64_t>(values + i * 8);
    if (value > INT64_MAX) refuse(std::to_string(value), DType::kInt64);
  }
}

void widen_to_int64(const uint8_t* values, size_t count, DType dtype, int64_t* out) {
  if (dtype == DType::kBool) {
    for (size_t i = 0; i < count; ++i) out[i] = values[i] != 0;
    return;
  }
  with_integer_type(dtype, [&]<typename T>(T) {
    for (size_t i = 0; i < count; ++i)
      out[i] = static_cast<int64_t>(load<T>(values + i * sizeof(T)));
  });
}

void round_to_float32(const uint8_t* values, size_t count, DType dtype, uint8_t* out) {
  const auto round = [&]<typename T>(T) {
    for (size_t i = 0; i < count; ++i) {
      store(out + i * 4, static_cast<float>(load<T>(values + i * sizeof(T))));
    }
  };
  if (dtype == DType::kFloat32) {
    copy_bytes({values, count * 4}, out);
  } else if (dtype == DType::kFloat64) {
    round(double{});
  } else if (dtype == DType::kBool) {
    for (size_t i = 0; i < count; ++i) store<float>(out + i * 4, values[i] != 0);
  } else {
    with_integer_type(dtype, round);
  }
}

}  // namespace tfrio::example
