#include "example/schema.h"

#include <stdexcept>

namespace tfrio::example {
namespace {

KeyTable keys_of(const std::vector<ColumnSpec>& columns, bool feature_list) {
  std::vector<std::string> keys;
  for (const ColumnSpec& column : columns) {
    if (column.feature_list == feature_list) keys.push_back(column.key);
  }
  return KeyTable(std::move(keys));
}

Schema::Path path_for(const ColumnSpec& column) {
  if (column.width != 1u || column.feature_list || column.raw_size || column.nullable) {
    return Schema::kGeneral;
  }
  if (column.dtype == DType::kInt64) return Schema::kOneInt64;
  if (column.dtype == DType::kFloat32) return Schema::kOneFloat;
  return column.dtype == DType::kString ? Schema::kOneString : Schema::kGeneral;
}

void validate(const ColumnSpec& column) {
  const size_t width = column.width.value_or(0);
  if (width > PTRDIFF_MAX / column.value_size()) {
    throw std::invalid_argument("the shape of '" + column.key + "' is too large");
  }
  const bool holds_strings = column.views_strings() || column.joins_strings();
  const size_t strings = column.default_strings.size();
  const size_t bytes = column.default_numbers.size();
  if ((strings > 0 && (!holds_strings || strings != width)) ||
      (bytes > 0 && (holds_strings || bytes != width * column.value_size()))) {
    throw std::invalid_argument("the default of '" + column.key + "' does not fit its shape");
  }
}

}  // namespace

Schema::Schema(std::vector<ColumnSpec> columns, bool exhaustive)
    : columns_(std::move(columns)),
      context_keys_(keys_of(columns_, false)),
      list_keys_(keys_of(columns_, true)),
      views_records_(std::ranges::any_of(columns_, &ColumnSpec::views_strings)),
      exhaustive_(exhaustive) {
  for (uint32_t i = 0; i < columns_.size(); ++i) {
    const ColumnSpec& column = columns_[i];
    validate(column);
    if (!column.required && !column.feature_list) {
      default_bytes_per_row_ += column.width.value_or(0) * column.value_size();
    }
    const size_t slot = column.feature_list ? context_keys_.size() + list_keys_.find(column.key)
                                            : context_keys_.find(column.key);
    steps_[path_for(column)].push_back({i, static_cast<uint32_t>(slot)});
  }
  for (const auto& steps : steps_) all_steps_.insert(all_steps_.end(), steps.begin(), steps.end());
}

}  // namespace tfrio::example
