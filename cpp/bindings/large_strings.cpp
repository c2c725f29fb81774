#include "bindings/large_strings.h"

namespace tfrio::bindings {

uint8_t* LargeStrings::allocate(size_t size) {
  py::object blank = maker_->make(nullptr, size);
  auto* contents = reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(blank.ptr()));
  objects_.emplace(contents, std::move(blank));
  return contents;
}

py::object LargeStrings::give_up(Bytes string) {
  py::object object = std::move(objects_.extract(string.data()).mapped());
  // Python has not seen the object yet. The few bytes that it loses stay allocated.
  Py_SET_SIZE(reinterpret_cast<PyVarObject*>(object.ptr()), string.size());
  PyBytes_AS_STRING(object.ptr())[string.size()] = 0;
  return object;
}

}  // namespace tfrio::bindings
