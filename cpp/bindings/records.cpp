// Reading record by record: iterating, counting, and finding offsets.
#include "bindings/errors.h"
#include "bindings/pool.h"
#include "bindings/schemaless.h"
#include "bindings/segments.h"
#include "record/file.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;
using record::Need;
using record::Record;
using record::RecordStream;

void report_all(RecordStream& records, py::handle on_damage) {
  for (const record::Damage& damage : std::exchange(records.damage(), {}))
    report_damage(on_damage, damage);
}

// Does what may block without the GIL, then reports damage, also that before a failure.
template <typename Read>
bool read_unlocked(RecordStream& records, py::handle on_damage, Read read) {
  bool found;
  try {
    const WithoutGil unlocked;
    found = read();
  } catch (const std::exception&) {
    report_all(records, on_damage);
    throw;
  }
  report_all(records, on_damage);
  // Loops in C, such as list(), would otherwise not notice Ctrl-C.
  check_interrupt();
  return found;
}

class RecordReader {
 public:
  RecordReader(py::object segments, const ReadOptions& options, bool decode)
      : records_(std::in_place, segment_source(std::move(segments)), options.core),
        on_damage_(options.on_damage),
        decodes_(decode) {}

  static void set_up_type(PyHeapTypeObject* type) {
    make_iterator<RecordReader>(type);
    track_member<RecordReader, &RecordReader::on_damage_>(type);
  }

  py::object next() {
    const InUse in_use(is_running_);
    if (!records_) return {};
    try {
      if (records_->next_buffered(record_, Need::kChecked) ||
          read_unlocked(*records_, on_damage_,
                        [&] { return records_->next(record_, Need::kChecked); })) {
        return decodes_ ? decode() : to_bytes(record_.payload());
      }
    } catch (const std::exception&) {
      release();
      throw;
    }
    release();
    return {};
  }

  void close() {
    const InUse in_use(is_running_);
    release();
  }

  py::tuple location() {
    const InUse in_use(is_running_);
    const auto [path, number, offset] = record_.location;
    if (!path) throw py::value_error("there is no current record");
    return py::make_tuple(to_text(*path), number, offset);
  }

 private:
  py::object decode() {
    try {
      return decoder_.example(record_.payload(), {});
    } catch (const example::ParseFailure& failure) {
      throw_parse_error(failure, {record_.location.path, record_.location.number});
    }
  }

  void release() {
    record_ = {};
    records_.reset();
  }

  std::optional<RecordStream> records_;
  py::object on_damage_;
  bool decodes_;
  std::atomic<bool> is_running_ = false;
  Record record_{};
  SchemalessDecoder decoder_;
};

// Calls `visit`, without the GIL, with each record.
template <typename Visit>
void for_each_record(RecordStream& records, Need need, py::handle on_damage, Visit visit) {
  constexpr uint64_t kBytesBetweenSignalChecks = 16 << 20;
  const auto read_some = [&] {
    Record record;
    for (uint64_t bytes = 0; bytes < kBytesBetweenSignalChecks;) {
      if (!records.next(record, need)) return false;
      visit(record);
      bytes += record.size + record::kFramingSize;
    }
    return true;
  };
  while (read_unlocked(records, on_damage, read_some)) continue;
}

uint64_t count_records(py::object segments, const ReadOptions& options) {
  RecordStream records(segment_source(std::move(segments)), options.core);
  uint64_t count = 0;
  for_each_record(records, options.core.check_crc ? Need::kChecked : Need::kLocation,
                  options.on_damage, [&](const Record&) { ++count; });
  return count;
}

py::object offsets_in(record::SegmentSource segments, const ReadOptions& options,
                      record::FileVersion* version) {
  RecordStream records(std::move(segments), options.core);
  Buffer offsets;
  uint64_t end = 0, digest = 0, bytes_in_records = 0;
  offsets.push(end);
  // A gap before a record, or before the end, is damage, and gets an entry of its own.
  const auto reach = [&](uint64_t offset) {
    if (offset > end) offsets.push(end = offset);
  };
  for_each_record(records, Need::kLocation, options.on_damage, [&](const Record& record) {
    reach(record.location.offset);
    bytes_in_records += record.size + record::kFramingSize;
    reach(record.location.offset + record.size + record::kFramingSize);
    if (version) digest = record::add_to_digest(digest, record, *records.window()->input());
  });
  reach(records.end().offset);
  // A later scan could not arrive at the digest of a file that is damaged, or has grown already.
  if (version && bytes_in_records == end && end == version->size()) version->learn_digest(digest);
  offsets.shrink_to_fit();
  return to_array(std::move(offsets), NPY_INT64);
}

py::object scan_offsets(py::object segments, const ReadOptions& options,
                        record::FileVersion* version) {
  return offsets_in(segment_source(std::move(segments)), options, version);
}

// Opens the file too. With many small files, threads would otherwise mostly wait for the GIL.
py::object scan_plain_file(record::FileVersion& version, const ReadOptions& options,
                           std::optional<uint64_t> stated_records) {
  auto only_segment = [&, is_open = false]() mutable -> std::optional<record::Segment> {
    if (std::exchange(is_open, true)) {
      version.require();
      return std::nullopt;
    }
    record::Segment segment;
    segment.path = version.path();
    segment.input =
        std::make_shared<record::File>(segment.path, record::Descriptor(segment.path).number());
    segment.stated.records = stated_records;
    version.require();
    return segment;
  };
  return offsets_in(only_segment, options, &version);
}

}  // namespace

void bind_records(py::module_& module) {
  py::class_<ReadOptions>(module, "ReadOptions",
                          py::custom_type_setup(track_member<ReadOptions, &ReadOptions::on_damage>))
      .def(py::init([](bool check_crc, uint64_t max_record_size, py::object on_damage) {
             return ReadOptions{{check_crc, max_record_size, !on_damage.is_none(), check_interrupt},
                                on_damage};
           }),
           py::kw_only(), "check_crc"_a = true,
           "max_record_size"_a = record::ReadOptions{}.max_record_size, "on_damage"_a = py::none());
  py::class_<RecordReader>(module, "RecordReader", py::custom_type_setup(RecordReader::set_up_type))
      .def(py::init<py::object, const ReadOptions&, bool>(), "segments"_a, "options"_a,
           py::kw_only(), "decode"_a = false)
      .def("close", &RecordReader::close)
      .def_property_readonly("_location", &RecordReader::location);
  module.def("count_records", &count_records, "segments"_a, "options"_a);
  module.def("scan_offsets", &scan_offsets, "segments"_a, "options"_a, "version"_a = py::none());
  module.def("scan_plain_file", &scan_plain_file, "version"_a, "options"_a, "stated_records"_a);
}

}  // namespace tfrio::bindings
