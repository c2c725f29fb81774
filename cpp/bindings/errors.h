// The core's exceptions and damage reports, as Python's.
#pragma once

#include "bindings/hooks.h"
#include "example/decoder.h"
#include "record/format.h"

namespace tfrio::bindings {

void register_error_translation();

// Where a record came from. One that a caller passed in has no path, and on its own no number.
struct Origin {
  const std::string* path = nullptr;
  std::optional<uint64_t> number;
};

[[noreturn]] void throw_parse_error(const example::ParseFailure& failure, const Origin& origin);

void report_damage(py::handle on_damage, const record::Damage& damage);

}  // namespace tfrio::bindings
