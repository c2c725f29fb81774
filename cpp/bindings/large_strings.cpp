#include "bindings/large_strings.h"

namespace tfrio::bindings {

uint8_t* LargeStrings::allocate(size_t size) {
  py::object blank = checked(PyBytes_FromStringAndSize(nullptr, size));
  auto* contents = reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(blank.ptr()));
  objects_.emplace(contents, std::move(blank));
  return contents;
}

py::object LargeStrings::take(Bytes string) {
  if (!holds(string)) return to_bytes(string);
  PyObject* object = objects_.extract(string.data()).mapped().release().ptr();
  _PyBytes_Resize(&object, string.size());  // A failure leaves it null.
  return checked(object);
}

}  // namespace tfrio::bindings
