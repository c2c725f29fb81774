// The Python classes and functions that the bindings use. The package hands them over as it loads.
#pragma once

#include "bindings/python.h"

namespace tfrio::bindings {

// They are never released, since threads may use them while the interpreter exits.
struct Hooks {
  // From tfrio._errors.
  py::handle parse_error, data_loss_error, damage, stream_error, row_error;
  // From tfrio._arrays.columns.
  py::handle lists, strings;
  // From tfrio._arrays.coerce.
  py::handle as_values, as_steps, as_column, as_sequence_column;
};

// Throws if the module that sets `member` has not been imported.
py::handle hook(py::handle Hooks::* member);

}  // namespace tfrio::bindings
