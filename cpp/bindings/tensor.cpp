// Arrays to and from TensorProto.
#include "example/tensor.h"

#include <vector>

#include "bindings/errors.h"

namespace tfrio::bindings {
namespace {

// The most that every supported version of NumPy holds.
constexpr size_t kMaxAxes = 32;

const tensor::Type& tensor_type(py::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr())) throw py::type_error("expected a NumPy dtype");
  const auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  const tensor::Type* type = tensor::find_type(descr->kind, PyDataType_ELSIZE(descr));
  if (!type || !PyArray_ISNBO(descr->byteorder)) {
    throw py::type_error("a serialized tensor cannot hold " + std::string(py::str(dtype)));
  }
  return *type;
}

void fill_strings(const tensor::Reader& reader, PyObject** out) {
  const std::vector<Bytes> strings = reader.read_strings();
  py::object string = to_bytes({});
  for (size_t i = 0; i < reader.count(); ++i) {
    if (i < strings.size()) string = to_bytes(strings[i]);
    Py_XSETREF(out[i], Py_NewRef(string.ptr()));
  }
}

py::object read_tensor(Bytes message, py::handle dtype) {
  const tensor::Type& type = tensor_type(dtype);
  const tensor::Reader reader(message, type);
  const std::vector<npy_intp> shape(reader.shape().begin(), reader.shape().end());
  if (shape.size() > kMaxAxes) throw tensor::Invalid("the tensor has more than 32 axes");

  auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.inc_ref().ptr());
  py::object array = checked(PyArray_Empty(static_cast<int>(shape.size()), shape.data(), descr, 0));
  void* data = PyArray_DATA(as_array(array));
  if (type.is_string()) {
    fill_strings(reader, static_cast<PyObject**>(data));
  } else {
    const WithoutGil unlocked(reader.count() * type.size >= WithoutGil::kWorthwhileBytes);
    reader.read_numbers(static_cast<uint8_t*>(data));
  }
  return array;
}

py::object parse_tensor(py::handle serialized, py::handle dtype) {
  const BytesView message(serialized);
  try {
    return read_tensor(message.bytes(), dtype);
  } catch (const tensor::Invalid& error) {
    throw example::ParseFailure(error.what());
  } catch (const wire::Malformed& error) {
    throw example::ParseFailure(std::string("not a serialized tensor: ") + error.what());
  }
}

std::vector<Bytes> view_strings(PyArrayObject* array) {
  std::vector<Bytes> strings(PyArray_SIZE(array));
  for (size_t i = 0; i < strings.size(); ++i) {
    auto* item = load<PyObject*>(PyArray_BYTES(array) + i * sizeof(PyObject*));
    if (!item || !PyBytes_Check(item)) throw py::type_error("expected an array of bytes objects");
    strings[i] = as_bytes({PyBytes_AS_STRING(item), static_cast<size_t>(PyBytes_GET_SIZE(item))});
  }
  return strings;
}

py::object serialize_tensor(py::handle object) {
  PyArrayObject* array = as_array(object);
  if (!PyArray_Check(object.ptr()) || !PyArray_IS_C_CONTIGUOUS(array)) {
    throw py::type_error("expected a C-ordered array");
  }
  const tensor::Type& type = tensor_type(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
  const std::vector<int64_t> shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  const Bytes numbers(static_cast<const uint8_t*>(PyArray_DATA(array)), PyArray_NBYTES(array));
  const std::vector<Bytes> values = type.is_string() ? view_strings(array) : std::vector{numbers};

  const tensor::Writer writer(type, shape, values);
  py::object message = checked(PyBytes_FromStringAndSize(nullptr, writer.size()));
  {
    // Without the GIL, another thread could take a string out of the array and free it.
    const WithoutGil unlocked(!type.is_string() && numbers.size() >= WithoutGil::kWorthwhileBytes);
    writer.write(reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(message.ptr())));
  }
  return message;
}

}  // namespace

void bind_tensor(py::module_& module) {
  module.def("parse_tensor", parse_tensor, py::arg("serialized"), py::arg("dtype"));
  module.def("serialize_tensor", serialize_tensor, py::arg("array"));
}

}  // namespace tfrio::bindings
