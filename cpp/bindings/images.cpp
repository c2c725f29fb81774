#include "bindings/python.h"

namespace tfrio::bindings {

void bind_images(py::module_&) {}

}  // namespace tfrio::bindings
