#include "bindings/python.h"
#include "crc32c/crc32c.h"
#include "image/jpeg.h"
#include "image/resize.h"
#include "wire/varint.h"

namespace tfrio::bindings {
namespace {

// A checksum runs at tens of gigabytes a second, so only a long one is worth releasing the GIL.
constexpr size_t kLongInput = 256 << 10;

uint32_t extend(uint32_t crc, py::handle data) {
  const BytesView view(data);
  const WithoutGil unlocked(view.bytes().size() >= kLongInput);
  return crc32c::extend(crc, view.bytes());
}

uint32_t as_crc(py::handle value) {
  int overflow;
  const int64_t crc = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (crc == -1 && PyErr_Occurred()) throw py::error_already_set();
  if (crc < 0 || crc > UINT32_MAX) throw py::value_error("value must be from 0 to 2**32 - 1");
  return crc;
}

PyObject* raw_crc32c(PyObject*, PyObject* const* arguments, Py_ssize_t count, PyObject* names) {
  return raw_call([&] {
    PyObject* data = count > 0 ? arguments[0] : nullptr;
    PyObject* value = count > 1 ? arguments[1] : nullptr;
    bool is_valid = count <= 2;
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i) {
      const std::string_view name = as_text(utf8_of(PyTuple_GET_ITEM(names, i)));
      PyObject*& argument = name == "data" ? data : value;
      is_valid &= !argument && (name == "data" || name == "value");
      argument = arguments[count + i];
    }
    if (!is_valid || !data) throw py::type_error("crc32c() takes data and an optional value");
    return py::int_(extend(value ? as_crc(value) : 0, data));
  });
}

PyMethodDef raw_functions[] = {
    {"crc32c", as_c_function(raw_crc32c), METH_FASTCALL | METH_KEYWORDS,
     "crc32c(data, value=0)\n--\n\nReturn the CRC-32C of data, continuing from the CRC value."},
    {},
};

}  // namespace

void bind_checksums(py::module_& module) {
  if (PyModule_AddFunctions(module.ptr(), raw_functions) != 0) throw py::error_already_set();
  module.def(
      "masked_crc32c", [](py::handle data) { return crc32c::mask(extend(0, data)); },
      py::arg("data"), "Return the CRC-32C of data in the masked form that a record stores.");
  module.def(
      "kernels",
      [] {
        return py::dict(py::arg("crc32c") = crc32c::kernel_name(),
                        py::arg("varint") = wire::kernel_name(),
                        py::arg("resize") = image::kernel_name(),
                        py::arg("jpeg") = image::uses_libjpeg() ? "libjpeg-turbo" : "pillow");
      },
      "Return the names of the kernels in use, and of the library that decodes JPEG.");
}

}  // namespace tfrio::bindings
