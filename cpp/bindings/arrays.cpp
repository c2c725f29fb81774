#include "bindings/arrays.h"

namespace tfrio::bindings {
namespace {

using example::DType;

py::object make_array(py::handle dtype, Shape shape, const uint8_t* data, int flags) {
  auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr());
  return checked(PyArray_NewFromDescr(&PyArray_Type, descr, shape.size(), shape.data(), nullptr,
                                      const_cast<uint8_t*>(data), flags, nullptr));
}

}  // namespace

std::optional<DType> core_dtype(const PyArray_Descr* descr) {
  if (!PyArray_ISNBO(descr->byteorder)) return std::nullopt;
  switch (descr->type_num) {
    case NPY_BOOL:
      return DType::kBool;
    case NPY_BYTE:
      return DType::kInt8;
    case NPY_SHORT:
      return DType::kInt16;
    case NPY_INT:
      return DType::kInt32;
    case NPY_LONG:
      return sizeof(long) == 8 ? DType::kInt64 : DType::kInt32;
    case NPY_LONGLONG:
      return DType::kInt64;
    case NPY_UBYTE:
      return DType::kUInt8;
    case NPY_USHORT:
      return DType::kUInt16;
    case NPY_UINT:
      return DType::kUInt32;
    case NPY_ULONG:
      return sizeof(long) == 8 ? DType::kUInt64 : DType::kUInt32;
    case NPY_ULONGLONG:
      return DType::kUInt64;
    case NPY_HALF:
      return DType::kFloat16;
    case NPY_FLOAT:
      return DType::kFloat32;
    case NPY_DOUBLE:
      return DType::kFloat64;
    case NPY_OBJECT:
      return DType::kString;
    default:
      return std::nullopt;
  }
}

py::object numpy_dtype(int type_number) {
  return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number)));
}

py::object new_array(py::handle dtype, Shape shape) { return make_array(dtype, shape, nullptr, 0); }

py::object copy_array(py::handle dtype, Shape shape, const uint8_t* data) {
  py::object array = new_array(dtype, shape);
  size_t size = PyArray_ITEMSIZE(as_array(array));
  for (const npy_intp length : shape) size *= length;
  copy_bytes({data, size}, static_cast<uint8_t*>(PyArray_DATA(as_array(array))));
  return array;
}

py::object view_array(py::handle dtype, Shape shape, const uint8_t* data, py::handle owner,
                      bool writable) {
  py::object array = make_array(dtype, shape, data, writable ? NPY_ARRAY_WRITEABLE : 0);
  if (PyArray_SetBaseObject(as_array(array), owner.inc_ref().ptr()) != 0) {
    throw py::error_already_set();
  }
  return array;
}

py::object hand_over(Buffer buffer) {
  auto held = std::make_unique<Buffer>(std::move(buffer));
  py::object capsule = checked(PyCapsule_New(held.get(), nullptr, [](PyObject* self) {
    delete static_cast<Buffer*>(PyCapsule_GetPointer(self, nullptr));
  }));
  held.release();
  return capsule;
}

py::object to_array(Buffer buffer, int type_number) {
  const py::object dtype = numpy_dtype(type_number);
  const npy_intp length =
      buffer.size() / PyDataType_ELSIZE(reinterpret_cast<PyArray_Descr*>(dtype.ptr()));
  if (length == 0) return new_array(dtype, {&length, 1});
  const uint8_t* data = buffer.data();
  return view_array(dtype, {&length, 1}, data, hand_over(std::move(buffer)), true);
}

std::span<const int64_t> int64_view(py::handle object) {
  PyArrayObject* array = as_array(object);
  if (!PyArray_Check(object.ptr()) || core_dtype(PyArray_DESCR(array)) != DType::kInt64 ||
      PyArray_NDIM(array) != 1 || !PyArray_ISCARRAY_RO(array)) {
    throw py::type_error("expected a contiguous 1-D array of int64");
  }
  return {static_cast<const int64_t*>(PyArray_DATA(array)),
          static_cast<size_t>(PyArray_DIM(array, 0))};
}

std::vector<int64_t> int64_copy(py::handle sequence) {
  const py::object array =
      checked(PyArray_FROMANY(sequence.ptr(), NPY_INT64, 1, 1, NPY_ARRAY_IN_ARRAY));
  const std::span values = int64_view(array);
  return {values.begin(), values.end()};
}

}  // namespace tfrio::bindings
