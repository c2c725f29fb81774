// How a record can fail to be decoded, and what the user is told.
#pragma once

#include <stdexcept>

#include "example/schema.h"

namespace tfrio::example {

// A record that is malformed or does not fit the schema.
struct ParseFailure : std::runtime_error {
  using std::runtime_error::runtime_error;

  std::optional<std::string> key;
  std::optional<std::vector<std::string>> keys_present;  // If `key` is missing.
};

ParseFailure malformed(const wire::Malformed& error);

// Protobuf skips the fields that it does not know, so a message of another type may parse as an
// Example with no features. This throws ParseFailure for one.
void refuse_other_message(Bytes record);

// For a record that lacks the key of a required column.
ParseFailure missing_key(const ColumnSpec& spec, Bytes record);

// These throw ParseFailure for values that do not fit their column.
[[noreturn]] void refuse_kind(const ColumnSpec& spec, Kind found);
[[noreturn]] void refuse_count(const ColumnSpec& spec, size_t found);
[[noreturn]] void refuse_size(const ColumnSpec& spec, Bytes raw);

}  // namespace tfrio::example
