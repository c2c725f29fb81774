#include "bindings/large_strings.h"

namespace tfrio::bindings {
namespace {

// Below this mean size, allocating a string costs about as much as copying it.
constexpr size_t kLargeString = 4 << 10;

}  // namespace

void make_large_strings(const example::Schema& schema, pipeline::Job& job) {
  if (!schema.views_records() || job.batch_ends.empty()) return;
  std::vector<std::span<const Bytes>> columns(schema.columns().size());
  size_t count = 0;
  size_t bytes = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!schema.columns()[i].views_strings()) continue;
    columns[i] = job.decoder->columns()[i].values.as<const Bytes>();
    count += columns[i].size();
    for (const Bytes string : columns[i]) bytes += string.size();
  }
  if (bytes <= count * kLargeString) return;

  std::vector<std::pair<Bytes, char*>> copies;
  {
    const WithGil gil;
    py::list made;
    for (const std::span<const Bytes> strings : columns) {
      py::list column;
      for (const Bytes string : strings) {
        const py::object blank = checked(PyBytes_FromStringAndSize(nullptr, string.size()));
        copies.emplace_back(string, PyBytes_AS_STRING(blank.ptr()));
        column.append(blank);
      }
      made.append(column);
    }
    job.attachment = share(std::move(made));
  }
  for (const auto& [from, to] : copies) copy_bytes(from, reinterpret_cast<uint8_t*>(to));
  job.release_records();
}

}  // namespace tfrio::bindings
