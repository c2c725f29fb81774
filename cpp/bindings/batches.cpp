// Reading batch by batch: feeds, and the iterator over a queue that draws from one.
#include "bindings/batch_results.h"
#include "bindings/pool.h"
#include "bindings/segments.h"
#include "pipeline/stream_feed.h"
#include "pipeline/table_feed.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;
using pipeline::Job;

constexpr size_t kBytesStackedWithoutGil = 4 << 20;

struct Feed {
  std::shared_ptr<pipeline::Feed> core;
  py::object on_damage;
};

// Gives the numbers of an iterator of arrays one by one, and then 0.
std::function<int64_t()> python_schedule(py::object iterator) {
  return
      [arrays = share(std::move(iterator)), sizes = std::vector<int64_t>()]() mutable -> int64_t {
        while (sizes.empty()) {
          const WithGil gil;
          const py::object array = next_item(arrays.get());
          if (!array) return 0;
          sizes = int64_copy(array);
          std::erase(sizes, 0);
          std::ranges::reverse(sizes);
        }
        const int64_t size = sizes.back();
        sizes.pop_back();
        return size;
      };
}

Feed stream_feed(py::object segments, const ReadOptions& options, size_t batch_size,
                 size_t batch_bytes, bool drop_remainder, py::object schedule,
                 size_t shuffle_buffer, uint64_t seed) {
  pipeline::StreamFeed::Batching batching{batch_size,     batch_bytes ? batch_bytes : SIZE_MAX,
                                          drop_remainder, nullptr,
                                          shuffle_buffer, seed};
  if (!schedule.is_none()) batching.schedule = python_schedule(std::move(schedule));
  return {std::make_shared<pipeline::StreamFeed>(segment_source(std::move(segments)), options.core,
                                                 std::move(batching)),
          options.on_damage};
}

Feed table_feed(const ReadOptions& options, py::object iterator) {
  using Chunk = pipeline::TableFeed::Chunk;
  auto next_chunk = [chunks = share(std::move(iterator))]() -> std::optional<Chunk> {
    const WithGil gil;
    const py::object item = next_item(chunks.get());
    if (!item) return std::nullopt;
    auto [table, indices, sizes] =
        item.cast<std::tuple<std::shared_ptr<record::Table>, py::object, py::object>>();
    if (!table) throw py::type_error("expected a RecordTable, not None");
    return Chunk{std::move(table), int64_copy(indices), int64_copy(sizes)};
  };
  return {std::make_shared<pipeline::TableFeed>(options.core, std::move(next_chunk)),
          options.on_damage};
}

// Ctrl-C can come while the consumer plans or runs a later job than the one that it waits for.
void throw_if_interrupted(const Job& job) {
  try {
    if (job.error) std::rethrow_exception(job.error);
  } catch (const py::error_already_set& raised) {
    const WithGil gil;
    if (!raised.matches(PyExc_Exception)) throw pool::Interrupt{job.error};
  } catch (const std::exception&) {
    // Any other error waits its turn.
  }
}

// Which of the rows that were planned for a batch are the `count` that it holds.
py::object surviving_rows(const Job& job, size_t batch, size_t count) {
  auto damage = std::ranges::lower_bound(job.damage, batch, {}, &Job::Damaged::before_batch);
  Buffer rows(count * sizeof(int64_t));
  for (size_t row = 0; count > 0; ++row) {
    if (damage != job.damage.end() && damage->before_batch == batch && damage->lost_row == row) {
      ++damage;
    } else {
      rows.push<int64_t>(row);
      --count;
    }
  }
  return to_array(std::move(rows), NPY_INT64);
}

// The records' paths, their numbers in those files, and their offsets.
py::object origins_of(std::span<const record::Record> records) {
  py::list paths, numbers, offsets;
  const std::string* last_path = nullptr;
  py::object name;
  for (const record::Record& record : records) {
    const record::Location& location = record.location;
    if (std::exchange(last_path, location.path) != location.path) name = to_text(*location.path);
    paths.append(name);
    numbers.append(location.number);
    offsets.append(location.offset);
  }
  return py::make_tuple(paths, numbers, offsets);
}

py::object count_picks(py::handle array, double fraction, uint64_t key) {
  if (!(fraction > 0 && fraction <= 0.5)) throw py::value_error("the fraction is out of range");
  const Picks picks(fraction, key);
  const std::vector<int64_t> ends = int64_copy(array);
  Buffer counts(ends.size() * sizeof(int64_t));
  for (const int64_t end : ends) {
    if (end < 0 || end > Picks::kMostNumbers) throw std::out_of_range("a number is out of range");
    counts.push(picks.count_below(end));
  }
  return to_array(std::move(counts), NPY_INT64);
}

// Joins arrays along a new first axis, several times as fast as NumPy does for small ones. Returns
// None unless they are plain, contiguous arrays of numbers with one dtype and shape.
py::object stack_arrays(py::handle sequence) {
  const py::tuple arrays = run_python([&] { return PySequence_Tuple(sequence.ptr()); });
  PyArrayObject* first = nullptr;
  std::vector<Bytes> contents;
  for (const py::handle item : arrays) {
    if (!PyArray_CheckExact(item.ptr())) return py::none();
    PyArrayObject* array = as_array(item);
    if (!first) first = array;
    const bool is_alike = PyArray_ISNUMBER(array) && PyArray_ISCARRAY_RO(array) &&
                          PyArray_TYPE(array) == PyArray_TYPE(first) &&
                          PyArray_SAMESHAPE(array, first);
    if (!is_alike) return py::none();
    contents.emplace_back(static_cast<const uint8_t*>(PyArray_DATA(array)), PyArray_NBYTES(array));
  }
  if (!first) return py::none();

  std::vector<npy_intp> shape(PyArray_DIMS(first), PyArray_DIMS(first) + PyArray_NDIM(first));
  shape.insert(shape.begin(), contents.size());
  // The core's blocks are kept from batch to batch, and so cost no page faults.
  Buffer memory(contents.size() * contents[0].size() + 1);
  {
    // Another thread is often running a transform, and would keep the GIL for milliseconds.
    const WithoutGil unlocked(memory.room() >= kBytesStackedWithoutGil);
    for (const Bytes content : contents) memory.append(content);
  }
  const uint8_t* data = memory.data();
  return view_array(numpy_dtype(PyArray_TYPE(first)), shape, data, hand_over(std::move(memory)),
                    true);
}

class BatchReader {
 public:
  BatchReader(std::shared_ptr<JobQueue> queue, Feed& feed, py::object schema, bool has_workers,
              size_t prefetch, bool locates)
      : queue_(std::move(queue)),
        schema_(schema.cast<const CompiledSchema*>()),
        on_damage_(feed.on_damage),
        locates_(locates) {
    if (!feed.core) throw py::value_error("a feed can be read only once");
    pipeline::Reading& reading = feed.core->reading;
    reading = reading_of(reading.options, schema_, has_workers);
    reading.decode = [decode = std::move(reading.decode)](Job& job) {
      decode(job);
      throw_if_interrupted(job);
    };
    // A worker can outlive this reader, and its job needs the schema until it ends.
    reading.owner = share(std::move(schema));
    queue_->core().draw_from(std::move(feed.core), prefetch);
  }

  static void set_up_type(PyHeapTypeObject* type) {
    make_iterator<BatchReader>(type);
    track_member<BatchReader, &BatchReader::on_damage_>(type);
  }

  py::object next() {
    const InUse in_use(is_running_);
    try {
      while (!is_finished_) {
        // Only the interpreter's exit stops a reader in use. That must not pass for the end.
        if (queue_->core().is_stopped()) throw_system_exit();
        if (!job_) job_.reset(static_cast<Job*>(queue_->next().release()));
        report_damage_so_far();
        if (batch_ < job_->batch_ends.size()) return next_batch();
        finish_job();
      }
    } catch (const std::exception&) {
      is_finished_ = true;
      throw;
    }
    return {};
  }

 private:
  void report_damage_so_far() {
    const std::vector<Job::Damaged>& damage = job_->damage;
    while (damage_reported_ < damage.size() && damage[damage_reported_].before_batch <= batch_) {
      report_damage(on_damage_, damage[damage_reported_++].damage);
    }
  }

  py::object next_batch() {
    const size_t batch = batch_++;
    py::object result = take_batch(*job_, schema_, batch);
    if (!locates_) return result;
    const size_t begin = batch == 0 ? 0 : job_->batch_ends[batch - 1];
    const auto records = std::span(job_->records).subspan(begin, job_->batch_ends[batch] - begin);
    return py::make_tuple(result, surviving_rows(*job_, batch, records.size()),
                          schema_ ? py::object(py::none()) : origins_of(records));
  }

  void finish_job() {
    const std::unique_ptr<Job> job = std::move(job_);
    batch_ = damage_reported_ = 0;
    if (job->error) std::rethrow_exception(job->error);
    is_finished_ = job->is_last;
  }

  std::shared_ptr<JobQueue> queue_;
  const CompiledSchema* schema_;
  py::object on_damage_;
  bool locates_;

  std::unique_ptr<Job> job_;
  size_t batch_ = 0;
  size_t damage_reported_ = 0;
  std::atomic<bool> is_running_ = false;
  bool is_finished_ = false;
};

}  // namespace

void bind_batches(py::module_& module) {
  py::class_<Feed>(module, "Feed", py::custom_type_setup(track_member<Feed, &Feed::on_damage>));
  module.def("stream_feed", &stream_feed, "segments"_a, "options"_a, py::kw_only(),
             "batch_size"_a = 1, "batch_bytes"_a = 0, "drop_remainder"_a = false,
             "schedule"_a = py::none(), "shuffle_buffer"_a = 0, "seed"_a = 0);
  module.def("table_feed", &table_feed, "options"_a, "chunks"_a);
  module.def("stack_arrays", &stack_arrays, "arrays"_a);
  module.def("count_picks", &count_picks, "ends"_a, "fraction"_a, "key"_a);
  py::class_<BatchReader>(module, "BatchReader", py::custom_type_setup(BatchReader::set_up_type))
      .def(py::init<std::shared_ptr<JobQueue>, Feed&, py::object, bool, size_t, bool>(),
           "queue"_a.none(false), "feed"_a, "schema"_a, "has_workers"_a, "prefetch"_a, "locates"_a);
}

}  // namespace tfrio::bindings
