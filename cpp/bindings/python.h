// What all bindings share: NumPy's C API, the GIL, and views of Python objects.
//
// In a free-threaded Python, "holding the GIL" means only that a thread may use Python's API, and
// keeps no other thread out. So shared state needs a lock, an atomic or a test of `kHasGil`, and a
// caller's list or dict is copied before its items are borrowed.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

// The bindings are compiled as one unit, so they share the API table that module.cpp imports.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <unistd.h>

#include <string>

#include "base/bytes.h"

namespace tfrio::bindings {

namespace py = pybind11;

#ifdef Py_GIL_DISABLED
inline constexpr bool kHasGil = false;
#else
inline constexpr bool kHasGil = true;
#endif

// Takes over the result of a C API call, or throws the error that it set.
inline py::object checked(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

inline PyArrayObject* as_array(py::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

// Calls into CPython where it may take the GIL. Before 3.14, a thread that does so while the
// interpreter exits is ended by unwinding, which would run our destructors without the GIL and
// abort the process. Parking the thread for good is what CPython itself does from 3.14 on.
template <typename Call>
inline auto parking_at_exit(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) ::pause();
  }
}

// Releases the GIL for its lifetime.
class WithoutGil {
 public:
  // For work that may be over sooner than the GIL could be handed over and back.
  static constexpr size_t kWorthwhileBytes = 32 << 10;

  explicit WithoutGil(bool release = true) : state_(release ? PyEval_SaveThread() : nullptr) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    if (state_) parking_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

// Holds the GIL for its lifetime, whether or not the thread had it.
class WithGil {
 public:
  WithGil() : state_(parking_at_exit(PyGILState_Ensure)) {}
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Makes a C API call that may run Python code, and takes over its result.
template <typename Call>
py::object run_python(Call call) {
  return checked(parking_at_exit(call));
}

template <typename... Arguments>
py::object call(py::handle function, const Arguments&... arguments) {
  const py::tuple packed = py::make_tuple(arguments...);
  return run_python([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
}

// The next item of a Python iterator, or a null object at its end.
inline py::object next_item(py::handle iterator) {
  if (!PyIter_Check(iterator.ptr())) throw py::type_error("expected an iterator");
  PyObject* item = parking_at_exit([&] { return PyIter_Next(iterator.ptr()); });
  if (!item && PyErr_Occurred()) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(item);
}

// A reference that the core may drop on a thread without the GIL.
using SharedObject = std::shared_ptr<PyObject>;
inline SharedObject share(py::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            const WithGil gil;
            parking_at_exit([held] { Py_XDECREF(held); });
          }};
}

// The contents of a bytes-like object, which cannot be resized or freed while this lives.
class BytesView {
 public:
  explicit BytesView(py::handle object);

  Bytes bytes() const { return bytes_; }
  py::handle owner() const { return owner_; }

 private:
  py::object owner_;
  Bytes bytes_;
};

inline py::object to_bytes(Bytes bytes) {
  return checked(PyBytes_FromStringAndSize(as_text(bytes).data(), bytes.size()));
}

// The UTF-8 of a str, which lasts as long as the str.
inline Bytes utf8_of(py::handle text) {
  Py_ssize_t size;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) throw py::error_already_set();
  return as_bytes({data, static_cast<size_t>(size)});
}

// Text that need not be UTF-8, such as a path or a key, without loss.
py::object to_text(std::string_view text);
std::string from_text(py::handle text);

// Sets the Python error for the exception being handled.
void raise_current_exception();

// Runs the body of a raw slot. These serve the calls that are made once a record, where pybind11's
// dispatch would cost more than the work.
template <typename Body>
PyObject* raw_call(Body body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    raise_current_exception();
    return nullptr;
  }
}

// CPython's tables hold functions of all its calling conventions as one type.
template <typename Function>
PyCFunction as_c_function(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

// The C++ object behind `self` in a raw slot.
template <typename T>
T& native(PyObject* self) {
  const auto holder = reinterpret_cast<py::detail::instance*>(self)->get_value_and_holder();
  if (!holder.holder_constructed()) throw py::type_error("__init__ has not been called");
  return *holder.value_ptr<T>();
}

// Makes a class an iterator over `T::next()`, which returns a null object at the end.
template <typename T>
void make_iterator(PyHeapTypeObject* type) {
  type->ht_type.tp_iter = PyObject_SelfIter;
  type->ht_type.tp_iternext = [](PyObject* self) {
    return raw_call([self] { return native<T>(self).next(); });
  };
}

// Shows the garbage collector a member, which may well be a method of the object's own owner.
template <typename T, py::object T::* kMember>
void track_member(PyHeapTypeObject* type) {
  type->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
  type->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (py::detail::is_holder_constructed(self)) Py_VISIT((native<T>(self).*kMember).ptr());
    return 0;
  };
}

// Tells whether this process is the one that made the object, or a forked child of it.
class OwningProcess {
 public:
  OwningProcess();
  bool is_current() const;

 private:
  unsigned generation_;
};

void bind_hooks(py::module_& module);
void bind_checksums(py::module_& module);
void bind_decoding(py::module_& module);
void bind_schemaless(py::module_& module);
void bind_tensor(py::module_& module);
void bind_writing(py::module_& module);
void bind_offsets(py::module_& module);
void bind_records(py::module_& module);
void bind_pool(py::module_& module);
void bind_tables(py::module_& module);
void bind_batches(py::module_& module);
void bind_inflating(py::module_& module);
void bind_locating(py::module_& module);
void bind_small_streams(py::module_& module);
void bind_messages(py::module_& module);
void bind_images(py::module_& module);

}  // namespace tfrio::bindings
