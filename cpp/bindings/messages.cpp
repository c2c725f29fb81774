#include "bindings/python.h"

namespace tfrio::bindings {

void bind_messages(py::module_&) {}

}  // namespace tfrio::bindings
