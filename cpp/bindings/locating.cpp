// Parts of records, for the Sources that are made of them.
#include "bindings/arrays.h"
#include "crc32c/crc32c.h"
#include "example/locate.h"
#include "example/pack.h"

namespace tfrio::bindings {
namespace {

py::object int64_array(const std::vector<int64_t>& values) {
  const npy_intp shape[] = {static_cast<npy_intp>(values.size())};
  return copy_array(numpy_dtype(NPY_INT64), shape, reinterpret_cast<const uint8_t*>(values.data()));
}

// The map's field, the name, the path and where to cut.
using KeyToLocate = std::tuple<uint32_t, std::string, std::vector<uint32_t>, std::string>;

py::object locate_values(py::handle record, const std::vector<KeyToLocate>& keys) {
  using enum example::Cut;
  const BytesView view(record);
  example::Locator locator(view.bytes());
  py::list found;
  for (const auto& [map_field, name, path, cut_at] : keys) {
    const auto cut = cut_at == "fields" ? kAtFields : cut_at == "varints" ? kAtVarints : kNowhere;
    const auto bounds = locator.locate(map_field, as_bytes(name), path, cut);
    if (!bounds) return py::none();
    found.append(int64_array(*bounds));
  }
  return found;
}

py::tuple pack_rows(py::handle values, py::handle starts, py::handle sizes, py::handle row_splits,
                    int32_t length) {
  PyArrayObject* array = PyArray_Check(values.ptr()) ? as_array(values) : nullptr;
  const example::Segments segments{int64_view(starts), int64_view(sizes), int64_view(row_splits)};
  if (!array || !PyArray_ISNUMBER(array) || !PyArray_IS_C_CONTIGUOUS(array) || length < 0 ||
      segments.row_splits.empty()) {
    throw py::value_error("expected C-ordered numbers, row splits and a length");
  }
  const npy_intp shape[] = {std::ssize(segments.row_splits) - 1, length};
  const py::object rows = new_array(values.attr("dtype"), shape);
  const py::object ids = new_array(numpy_dtype(NPY_INT32), shape);
  const py::object positions = new_array(numpy_dtype(NPY_INT32), shape);
  const Bytes bytes(static_cast<const uint8_t*>(PyArray_DATA(array)), PyArray_NBYTES(array));
  const size_t value_size = PyArray_ITEMSIZE(array);
  const example::PackedRows out{static_cast<uint8_t*>(PyArray_DATA(as_array(rows))),
                                static_cast<int32_t*>(PyArray_DATA(as_array(ids))),
                                static_cast<int32_t*>(PyArray_DATA(as_array(positions)))};
  {
    const WithoutGil unlocked(shape[0] * shape[1] >= 1 << 14);
    example::pack_rows(bytes, value_size, segments, length, out);
  }
  return py::make_tuple(rows, ids, positions);
}

py::object running_crc32c(py::handle data, py::handle offsets) {
  const BytesView view(data);
  const Bytes bytes = view.bytes();
  const std::vector<int64_t> bounds = int64_copy(offsets);
  if (bounds.empty() || !std::is_sorted(bounds.begin(), bounds.end()) || bounds.front() < 0 ||
      bounds.back() > std::ssize(bytes)) {
    throw py::value_error("the bounds must ascend within the data");
  }
  std::vector<int64_t> checksums(bounds.size());
  {
    const WithoutGil unlocked(bounds.back() - bounds.front() >= 1 << 20);
    for (size_t i = 1; i < bounds.size(); ++i) {
      const Bytes part = bytes.subspan(bounds[i - 1], bounds[i] - bounds[i - 1]);
      checksums[i] = crc32c::extend(checksums[i - 1], part);
    }
  }
  return int64_array(checksums);
}

}  // namespace

void bind_locating(py::module_& module) {
  module.def("locate_values", &locate_values, py::arg("record"), py::arg("keys"));
  module.def("pack_rows", &pack_rows, py::arg("values"), py::arg("starts"), py::arg("sizes"),
             py::arg("row_splits"), py::arg("length"));
  module.def("running_crc32c", &running_crc32c, py::arg("data"), py::arg("bounds"));
}

}  // namespace tfrio::bindings
