// NumPy arrays to and from the core's memory.
#pragma once

#include <optional>
#include <vector>

#include "base/buffer.h"
#include "bindings/python.h"
#include "example/dtype.h"

namespace tfrio::bindings {

using Shape = std::span<const npy_intp>;

// Nothing for a dtype that the core does not know, or that is byte-swapped. Objects are strings.
std::optional<example::DType> core_dtype(const PyArray_Descr* descr);

py::object numpy_dtype(int type_number);

py::object new_array(py::handle dtype, Shape shape);
py::object copy_array(py::handle dtype, Shape shape, const uint8_t* data);
py::object view_array(py::handle dtype, Shape shape, const uint8_t* data, py::handle owner,
                      bool writable);

// An array of `make_item(i)` for each i below `count`, which must be what `shape` holds.
template <typename MakeItem>
py::object object_array(Shape shape, size_t count, MakeItem make_item) {
  // NumPy starts the items as null pointers.
  py::object array = new_array(numpy_dtype(NPY_OBJECT), shape);
  auto* items = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (size_t i = 0; i < count; ++i) items[i] = make_item(i).release().ptr();
  return array;
}

// A Python object that owns the memory, for arrays to view.
py::object hand_over(Buffer buffer);
// A 1-D array that owns the memory.
py::object to_array(Buffer buffer, int type_number);

// The values of a 1-D, contiguous int64 array, which the caller must keep alive.
std::span<const int64_t> int64_view(py::handle array);
// The values of any 1-D sequence of integers.
std::vector<int64_t> int64_copy(py::handle sequence);

}  // namespace tfrio::bindings
