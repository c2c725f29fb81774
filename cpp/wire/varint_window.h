// Where the varints lie in up to 64 bytes of a packed run, worked out from their top bits alone.
#pragma once

#include <algorithm>

#include "wire/varint.h"

namespace tfrio::wire {

// For a `count` from 1 to 64.
constexpr uint64_t low_bits(size_t count) { return ~uint64_t{0} >> (64 - count); }

// A window begins where a varint does. One that it cuts off is left to the next window.
class Window {
 public:
  static constexpr size_t kSize = 64;

  // Bit i of `continued` is the top bit of byte i, and zero from `size` on.
  constexpr Window(uint64_t continued, size_t size)
      : continued_(continued), ends_(~continued & low_bits(size)) {}

  constexpr bool is_malformed() const {
    return ends_ == 0 || (runs_of_4() & runs_of_4() >> 4 & runs_of_2() >> 8) != 0;
  }

  constexpr bool all_within_4_bytes() const { return runs_of_4() == 0; }

  // The whole varints: how many they are, the bytes they take, and a bit where each starts.
  constexpr size_t count() const { return std::popcount(ends_); }
  constexpr size_t size() const { return std::bit_width(ends_); }
  constexpr uint64_t starts() const { return (ends_ << 1 | 1) & low_bits(size()); }

 private:
  constexpr uint64_t runs_of_2() const { return continued_ & continued_ >> 1; }
  constexpr uint64_t runs_of_4() const { return runs_of_2() & runs_of_2() >> 2; }

  uint64_t continued_;
  uint64_t ends_;
};

}  // namespace tfrio::wire
