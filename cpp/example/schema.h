// What to decode: a column for each wanted key, compiled once.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "example/dtype.h"
#include "example/key_table.h"

namespace tfrio::example {

struct ColumnSpec {
  std::string key;
  DType dtype = DType::kInt64;
  // Nonzero if each list is one string that holds values of this size, which are copied as they
  // are. It then stands in for `dtype`.
  size_t raw_size = 0;
  std::optional<size_t> width;  // The number of values in every list, if that is fixed.
  bool feature_list = false;

  // A missing key is an error if `required`. Otherwise it reads as nothing or, where each record
  // takes `width` values, as the default, or as zeros or empty strings if there is none.
  bool required = false;
  std::string default_numbers;
  std::vector<std::string> default_strings;
  bool no_kind_is_missing = true;

  // Record which rows have the key, and copy strings into one buffer, as Arrow holds them.
  bool nullable = false;

  Kind kind() const { return raw_size ? Kind::kBytes : kind_of(dtype); }
  bool holds_int64s() const { return !raw_size && dtype == DType::kInt64; }
  bool joins_strings() const { return nullable && !raw_size && dtype == DType::kString; }
  bool views_strings() const { return !nullable && !raw_size && dtype == DType::kString; }
  size_t value_size() const {
    return raw_size ? raw_size : joins_strings() ? sizeof(int64_t) : size_of(dtype);
  }
};

class Schema {
 public:
  // The decoder takes the columns of each path together, so that it chooses a path only once.
  enum Path { kOneInt64, kOneFloat, kOneString, kGeneral, kPaths };

  // A column, and which of a record's values it reads.
  struct Step {
    uint32_t column;
    uint32_t slot;
  };

  // An exhaustive schema refuses a record with values under any other key. Throws
  // std::invalid_argument.
  explicit Schema(std::vector<ColumnSpec> columns, bool exhaustive = false);

  bool is_exhaustive() const { return exhaustive_; }

  const std::vector<ColumnSpec>& columns() const { return columns_; }
  // One for each column, by path. Of several faults in a record, the first in this order is
  // reported.
  std::span<const Step> steps() const { return all_steps_; }
  std::span<const Step> steps(Path path) const { return steps_[path]; }

  // Slots are the numbers of the context's keys, followed by those of the feature lists' keys.
  const KeyTable& context_keys() const { return context_keys_; }
  const KeyTable& list_keys() const { return list_keys_; }
  size_t slot_count() const { return context_keys_.size() + list_keys_.size(); }
  bool reads_feature_lists() const { return list_keys_.size() > 1 || exhaustive_; }

  // The most that a record's missing keys can add to the columns.
  size_t default_bytes_per_row() const { return default_bytes_per_row_; }

  // Whether decoded columns point into the records.
  bool views_records() const { return views_records_; }

 private:
  std::vector<ColumnSpec> columns_;
  KeyTable context_keys_;
  KeyTable list_keys_;
  std::array<std::vector<Step>, kPaths> steps_;
  std::vector<Step> all_steps_;
  bool views_records_;
  bool exhaustive_;
  size_t default_bytes_per_row_ = 0;
};

}  // namespace tfrio::example
