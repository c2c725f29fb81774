// Small loops over record offsets and numbers, which would be slow in Python.
#include <charconv>

#include "base/random.h"
#include "bindings/arrays.h"
#include "record/format.h"

namespace tfrio::bindings {
namespace {

// Calls `visit` with each whole record of a writer's block, framing included.
template <typename Visit>
void for_each_whole_frame(Bytes block, Visit visit) {
  if (!record::for_each_frame(block, visit).empty()) {
    throw py::value_error("the block ends inside a record");
  }
}

bool is_record_header(py::handle data) {
  const BytesView view(data);
  return view.bytes().size() >= record::kHeaderSize && record::header_is_sound(view.bytes().data());
}

py::object record_offsets(py::handle block) {
  Buffer offsets;
  int64_t offset = 0;
  offsets.push(offset);
  for_each_whole_frame(BytesView(block).bytes(),
                       [&](Bytes frame) { offsets.push(offset += frame.size()); });
  return to_array(std::move(offsets), NPY_INT64);
}

py::bytes format_index(py::handle array) {
  const std::vector<int64_t> offsets = int64_copy(array);
  std::string text;
  const auto append = [&](uint64_t number, char separator) {
    char digits[20];
    text.append(digits, std::to_chars(digits, std::end(digits), number).ptr).push_back(separator);
  };
  for (size_t i = 1; i < offsets.size(); ++i) {
    append(offsets[i - 1], ' ');
    append(static_cast<uint64_t>(offsets[i]) - offsets[i - 1], '\n');
  }
  return text;
}

py::object permute(py::handle array, int64_t count, uint64_t key) {
  const std::vector<int64_t> positions = int64_copy(array);
  Buffer indices(positions.size() * sizeof(int64_t));
  for (const int64_t position : positions) {
    if (position < 0 || position >= count) throw std::out_of_range("a position is out of range");
    indices.push(position);
  }
  {
    const WithoutGil unlocked(indices.size() >= WithoutGil::kWorthwhileBytes);
    Permutation(count, key).apply(indices.as<uint64_t>());
  }
  return to_array(std::move(indices), NPY_INT64);
}

}  // namespace

void bind_offsets(py::module_& module) {
  using namespace py::literals;
  module.def("is_record_header", &is_record_header, "data"_a);
  module.def("record_offsets", &record_offsets, "block"_a);
  module.def("format_index", &format_index, "offsets"_a);
  module.def("permute", &permute, "positions"_a, "count"_a, "key"_a);
}

}  // namespace tfrio::bindings
