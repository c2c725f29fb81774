// Records by number: the versions of files, their shards, and tables of those.
#include <numeric>

#include "bindings/batch_results.h"
#include "bindings/segments.h"
#include "record/mapped_file.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;
using record::FileVersion;
using record::Shard;
using record::Table;

std::shared_ptr<FileVersion> take_version(py::handle path) {
  const std::string name = from_text(path);
  const WithoutGil unlocked;
  return std::make_shared<FileVersion>(record::Descriptor(name));
}

py::tuple read_ends(FileVersion& version, uint64_t head_size, uint64_t tail_size) {
  std::vector<uint8_t> head(std::min(head_size, version.size()));
  std::vector<uint8_t> tail(std::min(tail_size, version.size()));
  {
    const WithoutGil unlocked;
    const record::Descriptor file(version.path());
    file.read(0, head);
    file.read(version.size() - tail.size(), tail);
    version.require();
  }
  return py::make_tuple(to_bytes(head), to_bytes(tail));
}

constexpr int kPickleFormat = 1;
using PickledVersion = std::tuple<int, uint64_t, uint32_t, uint64_t, uint64_t>;

// Under pickle's protocols 0 and 1, py::pickle would abort the process.
py::tuple reduce_version(const FileVersion& version) {
  const auto [size, ends_checksum, records_digest, last_write] = version.save();
  const PickledVersion pickled{kPickleFormat, size, ends_checksum, records_digest, last_write};
  return py::make_tuple(py::type::of<FileVersion>(),
                        py::make_tuple(to_text(version.path()), pickled));
}

std::shared_ptr<FileVersion> load_version(py::handle path, const PickledVersion& pickled) {
  const auto [format, size, ends_checksum, records_digest, last_write] = pickled;
  if (format != kPickleFormat) throw py::value_error("this was pickled by a later tfrio");
  return std::make_shared<FileVersion>(
      from_text(path), FileVersion::Saved{size, ends_checksum, records_digest, last_write});
}

// A shard that keeps alive the Python objects whose memory it views.
std::shared_ptr<Shard> keeping(py::object objects, Shard shard) {
  return {new Shard(std::move(shard)),
          [kept = share(std::move(objects))](Shard* gone) { delete gone; }};
}

std::shared_ptr<Shard> shard_on_disk(py::handle path, py::object offsets,
                                     std::shared_ptr<FileVersion> version, bool indexed,
                                     bool check_crc, uint64_t max_record_size) {
  return keeping(offsets, {.path = from_text(path),
                           .input = std::make_shared<record::MappedFile>(std::move(version)),
                           .offsets = int64_view(offsets),
                           .is_indexed = indexed,
                           .check_crc = check_crc,
                           .max_record_size = max_record_size,
                           .checksums = std::make_unique<record::KnownChecksums>()});
}

std::shared_ptr<Shard> shard_in_memory(py::handle path, py::handle content, py::handle offsets,
                                       uint64_t first_record, bool indexed, bool check_crc,
                                       uint64_t max_record_size) {
  const BytesView view(content);
  const std::span<const int64_t> starts = int64_view(offsets);
  if (starts.empty() || starts[0] < 0) throw py::value_error("offsets must start at 0 or later");
  return keeping(py::make_tuple(view.owner(), offsets),
                 {.path = from_text(path),
                  .input = std::make_shared<record::Memory>(view.bytes()),
                  .offsets = starts,
                  .input_start = static_cast<uint64_t>(starts[0]),
                  .first_record = first_record,
                  .is_indexed = indexed,
                  .check_crc = check_crc,
                  .max_record_size = max_record_size});
}

std::shared_ptr<Table> make_table(const py::iterable& objects) {
  std::vector<std::shared_ptr<const Shard>> shards;
  for (const py::handle object : objects) {
    if (!shards.emplace_back(object.cast<std::shared_ptr<Shard>>())) {
      throw py::type_error("expected a Shard, not None");
    }
  }
  return std::make_shared<Table>(std::move(shards));
}

// Runs one job on the calling thread, and returns `take(job)`.
template <typename Take>
py::object read_now(std::shared_ptr<Table> table, std::vector<int64_t> indices,
                    std::vector<size_t> batch_ends, const CompiledSchema* schema,
                    const ReadOptions& options, Take take) {
  const pipeline::Reading reading = reading_of(options.core, schema, false, options.strings);
  pipeline::Job job(reading);
  job.table = std::move(table);
  job.indices = std::move(indices);
  job.batch_ends = std::move(batch_ends);
  {
    const WithoutGil unlocked;
    job.run();
  }
  for (const auto& one : job.damage) report_damage(options.on_damage, one.damage);
  if (job.error) std::rethrow_exception(job.error);
  return take(job);
}

py::object read_batch(std::shared_ptr<Table> table, py::handle array, const CompiledSchema* schema,
                      const ReadOptions& options) {
  std::vector<int64_t> indices = int64_copy(array);
  const size_t count = indices.size();
  return read_now(std::move(table), std::move(indices), {count}, schema, options,
                  [&](pipeline::Job& job) { return take_batch(job, schema, 0); });
}

py::object read_each(std::shared_ptr<Table> table, py::handle array, const CompiledSchema& schema,
                     const ReadOptions& options) {
  std::vector<int64_t> indices = int64_copy(array);
  std::vector<size_t> ends(indices.size());
  std::iota(ends.begin(), ends.end(), 1);
  return read_now(std::move(table), std::move(indices), std::move(ends), &schema, options,
                  [&](pipeline::Job& job) {
                    py::list results;
                    for (size_t i = 0; i < job.batch_ends.size(); ++i) {
                      results.append(take_batch(job, &schema, i));
                    }
                    return results;
                  });
}

py::tuple locate(const Table& table, int64_t index) {
  const auto [path, number, offset] = table.locate(index);
  return py::make_tuple(to_text(*path), number, offset);
}

}  // namespace

void bind_tables(py::module_& module) {
  py::class_<FileVersion, std::shared_ptr<FileVersion>>(module, "FileVersion")
      .def(py::init(&take_version), "path"_a)
      .def(py::init(&load_version), "path"_a, "pickled"_a)
      .def("__reduce__", &reduce_version)
      .def_property_readonly("size", &FileVersion::size)
      .def("check", &FileVersion::require, py::call_guard<WithoutGil>())
      .def("read_ends", &read_ends, "head_size"_a, "tail_size"_a);
  py::class_<Shard, std::shared_ptr<Shard>>(module, "Shard")
      .def_static("on_disk", &shard_on_disk, "path"_a, "offsets"_a, "version"_a.none(false),
                  py::kw_only(), "indexed"_a = false, "check_crc"_a = true,
                  "max_record_size"_a = UINT64_MAX)
      .def_static("in_memory", &shard_in_memory, "path"_a, "content"_a, "offsets"_a,
                  "first_record"_a, py::kw_only(), "indexed"_a = false, "check_crc"_a = true,
                  "max_record_size"_a = UINT64_MAX)
      .def("__len__",
           [](const Shard& shard) { return std::max<size_t>(shard.offsets.size(), 1) - 1; });
  py::class_<Table, std::shared_ptr<Table>>(module, "RecordTable")
      .def(py::init(&make_table), "shards"_a)
      .def("__len__", &Table::size)
      .def("read", &read_batch, "indices"_a, "schema"_a.none(), "options"_a)
      .def("read_each", &read_each, "indices"_a, "schema"_a, "options"_a)
      .def("locate", &locate, "index"_a);
}

}  // namespace tfrio::bindings
