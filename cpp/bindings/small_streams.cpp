// Inflates many small ZLIB streams in one call. Python's modules would hand the GIL over for each,
// which between threads takes longer than the work.
#include <zlib.h>

#include "bindings/python.h"

namespace tfrio::bindings {
namespace {

bool inflate_all(const std::vector<BytesView>& streams, uint16_t gap, uint16_t size, uint8_t* out) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const bool all_fit = std::all_of(streams.begin(), streams.end(), [&](const BytesView& view) {
    inflateReset(&stream);
    stream.next_in = const_cast<uint8_t*>(view.bytes().data());
    stream.avail_in = std::min<size_t>(view.bytes().size(), UINT_MAX);
    stream.next_out = std::fill_n(out, gap, 0);
    stream.avail_out = size;
    out += gap + size;
    return ::inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  });
  inflateEnd(&stream);
  return all_fit;
}

py::object inflate_each(const py::list& streams, uint16_t gap, uint16_t size) {
  std::vector<BytesView> views;
  for (const py::handle stream : py::tuple(streams)) views.emplace_back(stream);
  py::object content = checked(PyBytes_FromStringAndSize(nullptr, views.size() * (gap + size)));
  auto* const out = reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(content.ptr()));
  bool all_fit;
  {
    const WithoutGil unlocked;
    all_fit = inflate_all(views, gap, size, out);
  }
  return all_fit ? content : py::none();
}

}  // namespace

void bind_small_streams(py::module_& module) {
  module.def("inflate_each", &inflate_each, py::arg("streams"), py::arg("gap"), py::arg("size"));
}

}  // namespace tfrio::bindings
