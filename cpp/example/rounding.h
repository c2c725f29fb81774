// Tells measurements, which may be rounded to float32, from ids and times, which may not.
#pragma once

#include <cmath>
#include <optional>

#include "example/dtype.h"

namespace tfrio::example {

// Looks at the numbers of one feature that are about to be stored in a FloatList.
class FloatSurvey {
 public:
  // These throw std::range_error for a finite value that would become infinite.
  void add(double value) {
    if (std::fabs(value) < kAlwaysExact) [[likely]] {
      has_fraction_ |= value != static_cast<int32_t>(value);
    } else {
      add_large(value);
    }
  }
  void add(int64_t value);
  void add(const uint8_t* values, size_t count, DType dtype);

  // Whether a value below 2^24 had a fraction, as ids and times never do.
  bool has_fraction() const { return has_fraction_; }

  // The first value from 2^24 to 2^63 that float32 changes and that has over six significant
  // digits. Fewer digits make a round number, such as a sentinel.
  std::optional<double> first_id_like() const { return first_id_like_; }

 private:
  static constexpr double kAlwaysExact = 0x1p24;  // Of whole numbers.

  void add_large(double value);
  void add_doubles(const uint8_t* values, size_t count);

  bool has_fraction_ = false;
  std::optional<double> first_id_like_;
};

}  // namespace tfrio::example
