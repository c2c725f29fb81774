// Arithmetic modulo the Castagnoli polynomial, from which the compiler derives every constant.
// Bits are reflected, as in the CRC itself: bit 31 stands for 1 and bit 0 for x^31.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tfrio::crc32c {

inline constexpr uint32_t kPolynomial = 0x82f63b78;

constexpr uint32_t times_x(uint32_t a) { return (a >> 1) ^ (a & 1 ? kPolynomial : 0); }

constexpr uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; b != 0; b <<= 1, a = times_x(a)) product ^= b >> 31 ? a : 0;
  return product;
}

constexpr uint32_t x_to_the(size_t exponent) {
  uint32_t power = 1u << 31;
  for (uint32_t square = times_x(power); exponent != 0; exponent >>= 1) {
    if (exponent & 1) power = multiply(power, square);
    square = multiply(square, square);
  }
  return power;
}

// The factor that moves a remainder `bytes` further on in the message. It lacks x^33, because a
// reflected carry-less product gains x, and the CRC instruction that reduces it x^32.
constexpr uint32_t shift_factor(size_t bytes) { return x_to_the(8 * bytes - 33); }

// Entry `i`, from 1 to kCount, is shift_factor(i * kStep).
template <size_t kStep, size_t kCount>
inline constexpr auto kShiftFactors = [] {
  std::array<uint32_t, kCount + 1> factors{0, shift_factor(kStep)};
  const uint32_t step = x_to_the(8 * kStep);
  for (size_t i = 2; i <= kCount; ++i) factors[i] = multiply(factors[i - 1], step);
  return factors;
}();

}  // namespace tfrio::crc32c
