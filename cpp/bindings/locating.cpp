#include "bindings/arrays.h"
#include "crc32c/crc32c.h"
#include "example/locate.h"

namespace tfrio::bindings {
namespace {

py::object int64_array(const std::vector<int64_t>& values) {
  const npy_intp shape[] = {static_cast<npy_intp>(values.size())};
  return copy_array(numpy_dtype(NPY_INT64), shape, reinterpret_cast<const uint8_t*>(values.data()));
}

py::object locate_values(py::handle record, uint32_t map_field, py::handle key,
                         const std::vector<uint32_t>& path, std::string_view cut_at) {
  using enum example::Cut;
  const auto cut = cut_at == "fields" ? kAtFields : cut_at == "varints" ? kAtVarints : kNowhere;
  const auto bounds =
      example::locate(BytesView(record).bytes(), map_field, BytesView(key).bytes(), path, cut);
  return bounds ? int64_array(*bounds) : py::none();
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
  module.def("locate_values", &locate_values, py::arg("record"), py::arg("map_field"),
             py::arg("key"), py::arg("path"), py::arg("cut_at"));
  module.def("running_crc32c", &running_crc32c, py::arg("data"), py::arg("bounds"));
}

}  // namespace tfrio::bindings
