// Checks and inflates many small PNGs in one call. Python's modules would hand the GIL over for
// each, which between threads takes longer than the work.
#include <zlib.h>

#include "bindings/python.h"

namespace tfrio::bindings {
namespace {

// The signature and the IHDR chunk.
constexpr size_t kPngHeaderSize = 33;
constexpr std::string_view kPngEnd{"\0\0\0\0IEND\xae\x42\x60\x82", 12};

// The ZLIB stream of a PNG that is `header`, one sound IDAT chunk and the end. Otherwise nothing.
Bytes only_png_stream(Bytes png, std::string_view header) {
  constexpr size_t kField = 4;  // A chunk is a length, a name, the data and a CRC.
  if (png.size() < kPngHeaderSize + 3 * kField + kPngEnd.size() || png.size() > UINT_MAX ||
      !as_text(png).starts_with(header) || !as_text(png).ends_with(kPngEnd)) {
    return {};
  }
  const Bytes chunk = png.first(png.size() - kPngEnd.size()).subspan(kPngHeaderSize);
  const Bytes named = chunk.subspan(kField, chunk.size() - 2 * kField);
  const auto number = [](Bytes field) { return __builtin_bswap32(load<uint32_t>(field.data())); };
  const bool is_sound = number(chunk) == named.size() - kField &&
                        as_text(named).starts_with("IDAT") &&
                        number(chunk.last(kField)) == ::crc32(0, named.data(), named.size());
  return is_sound ? named.subspan(kField) : Bytes{};
}

bool inflate_all(const std::vector<BytesView>& pngs, uint16_t gap, uint16_t size, uint8_t* out) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const bool all_fit = std::all_of(pngs.begin(), pngs.end(), [&](const BytesView& png) {
    const std::string_view header = as_text(pngs[0].bytes()).substr(0, kPngHeaderSize);
    const Bytes deflated = only_png_stream(png.bytes(), header);
    inflateReset(&stream);
    stream.next_in = const_cast<uint8_t*>(deflated.data());
    stream.avail_in = deflated.size();
    stream.next_out = std::fill_n(out, gap, 0);
    stream.avail_out = size;
    out += gap + size;
    return ::inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  });
  inflateEnd(&stream);
  return all_fit;
}

py::object inflate_pngs(const py::sequence& strings, uint16_t gap, uint16_t size) {
  std::vector<BytesView> views;
  for (const py::handle string : py::tuple(strings)) views.emplace_back(string);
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
  module.def("inflate_pngs", &inflate_pngs, py::arg("strings"), py::arg("gap"), py::arg("size"));
}

}  // namespace tfrio::bindings
