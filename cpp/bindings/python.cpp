#include "bindings/python.h"

#include <pthread.h>

namespace tfrio::bindings {
namespace {

// Counts the forks that led to this process, which is cheaper than asking for its id every time.
unsigned fork_generation = 0;
[[maybe_unused]] const int fork_counter =
    ::pthread_atfork(nullptr, nullptr, [] { ++fork_generation; });

// In a buffer's format, the names of a struct's fields stand between colons.
bool format_has_objects(std::string_view format) {
  bool is_in_name = false;
  for (const char code : format) {
    if (code == ':') is_in_name = !is_in_name;
    if (code == 'O' && !is_in_name) return true;
  }
  return false;
}

}  // namespace

BytesView::BytesView(py::handle object) {
  if (PyBytes_Check(object.ptr())) {
    owner_ = py::reinterpret_borrow<py::object>(object);
    bytes_ =
        as_bytes({PyBytes_AS_STRING(object.ptr()), static_cast<size_t>(Py_SIZE(object.ptr()))});
    return;
  }
  if (!PyObject_CheckBuffer(object.ptr())) {
    throw py::type_error("expected a bytes-like object, not " + type_name(object));
  }
  owner_ = checked(PyMemoryView_GetContiguous(object.ptr(), PyBUF_READ, 'C'));
  const Py_buffer* view = PyMemoryView_GET_BUFFER(owner_.ptr());
  if (view->format && format_has_objects(view->format)) {
    throw py::type_error("expected a bytes-like object, not an array of objects");
  }
  bytes_ = {static_cast<const uint8_t*>(view->buf), static_cast<size_t>(view->len)};
}

py::object to_text(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}

std::string from_text(py::handle text) {
  const py::object encoded =
      checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  return std::string(as_text(BytesView(encoded).bytes()));
}

OwningProcess::OwningProcess() : generation_(fork_generation) {}

bool OwningProcess::is_current() const { return generation_ == fork_generation; }

}  // namespace tfrio::bindings
