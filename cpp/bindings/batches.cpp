// Reading batch by batch: tables, feeds, and the iterator over a pipeline.
#include "bindings/large_strings.h"
#include "bindings/results.h"
#include "bindings/segments.h"
#include "pipeline/pipeline.h"
#include "pipeline/stream_feed.h"
#include "pipeline/table_feed.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;
using pipeline::Job;
using record::Table;

constexpr std::chrono::milliseconds kTimeBetweenSignalChecks{50};

Results results_of(const CompiledSchema& schema, Job& job) {
  Results results(schema, *job.decoder, [&job](size_t row) {
    const record::Location& location = job.records[row].location;
    return Origin{location.path, location.number};
  });
  results.use_strings(static_cast<LargeStrings*>(job.attachment.get()));
  return results;
}

Table::Fetch python_fetch(py::object function) {
  return [fetch = share(std::move(function))](std::span<Table::Range> ranges) {
    const WithGil gil;
    py::list shards, starts, ends;
    for (const Table::Range& range : ranges) {
      shards.append(range.shard);
      starts.append(range.offset);
      ends.append(range.offset + range.into.size());
    }
    const py::sequence parts = call(fetch.get(), shards, starts, ends);
    for (size_t i = 0; i < ranges.size(); ++i) {
      const BytesView part(parts[i]);
      if (part.bytes().size() > ranges[i].into.size()) {
        throw py::value_error("a ranged read returned more bytes than were asked for");
      }
      copy_bytes(part.bytes(), ranges[i].into.data());
      ranges[i].into = ranges[i].into.first(part.bytes().size());
    }
  };
}

std::shared_ptr<Table> make_table(const py::sequence& paths, const py::sequence& offsets,
                                  const py::object& fetch) {
  const py::tuple arrays(offsets);
  std::vector<Table::Shard> shards;
  for (size_t i = 0; i < paths.size(); ++i)
    shards.push_back({from_text(paths[i]), int64_view(arrays[i])});
  return {new Table(std::move(shards), fetch.is_none() ? nullptr : python_fetch(fetch)),
          [kept = share(arrays)](Table* table) { delete table; }};
}

py::object read_table(const Table& table, py::handle indices, const CompiledSchema* schema,
                      const ReadOptions& options) {
  Job job;
  job.indices = int64_copy(indices);
  job.batch_ends = {job.indices.size()};
  {
    const WithoutGil unlocked;
    pipeline::fetch_records(table, options.core, job);
    if (schema) job.decode(schema->core);
  }
  for (const Job::Damaged& one : job.damage) report_damage(options.on_damage, one.damage);
  if (job.error) std::rethrow_exception(job.error);
  if (schema) {
    if (schema->single && job.records.size() != 1) throw py::value_error("expected one record");
    return results_of(*schema, job).make(0, job.records.size());
  }
  py::list records;
  for (const record::Record& record : job.records) records.append(to_bytes(record.payload()));
  return records;
}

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
                 bool drop_remainder, py::object schedule, size_t shuffle_buffer, uint64_t seed) {
  pipeline::StreamFeed::Batching batching{batch_size, drop_remainder, nullptr, shuffle_buffer,
                                          seed};
  if (!schedule.is_none()) batching.schedule = python_schedule(std::move(schedule));
  return {std::make_shared<pipeline::StreamFeed>(segment_source(std::move(segments)), options.core,
                                                 std::move(batching)),
          options.on_damage};
}

Feed table_feed(std::shared_ptr<Table> table, const ReadOptions& options, py::object iterator) {
  using Plan = pipeline::TableFeed::Plan;
  auto next_plan = [plans = share(std::move(iterator))]() -> std::optional<Plan> {
    const WithGil gil;
    const py::object pair = next_item(plans.get());
    if (!pair) return std::nullopt;
    return Plan{int64_copy(pair[py::int_(0)]), int64_copy(pair[py::int_(1)])};
  };
  return {
      std::make_shared<pipeline::TableFeed>(std::move(table), options.core, std::move(next_plan)),
      options.on_damage};
}

class BatchReader {
 public:
  BatchReader(py::handle feed_object, std::shared_ptr<CompiledSchema> schema, size_t workers,
              size_t prefetch)
      : schema_(std::move(schema)), feed_(feed_object), has_workers_(workers > 0) {
    Feed& feed = feed_object.cast<Feed&>();
    if (!feed.core) throw py::value_error("a feed can be read only once");
    pipeline_ = std::make_unique<pipeline::Pipeline>(std::move(feed.core), schema_->core, workers,
                                                     prefetch, decode_with_large_strings());
  }

  ~BatchReader() {
    if (is_orphaned()) pipeline_.release();
  }

  py::object next() {
    if (is_orphaned()) {
      throw std::runtime_error(
          "this iterator's threads stayed in the parent process: start a new one");
    }
    const InUse in_use(is_running_);
    try {
      while (!is_finished_) {
        if (!job_) await_job();
        report_damage_so_far();
        if (batch_ < job_->batch_ends.size()) return make_batch();
        finish_job();
      }
    } catch (const std::exception&) {
      is_finished_ = true;
      throw;
    }
    return {};
  }

  void work() {
    const WithoutGil unlocked;
    try {
      pipeline_->work();
    } catch (const std::bad_alloc&) {
      has_lost_worker_ = true;
      pipeline_->stop();
    }
  }

  void stop() {
    if (!is_orphaned()) pipeline_->stop();
  }

 private:
  // After a fork the workers are gone, and may have left the pipeline locked or half changed.
  bool is_orphaned() const { return has_workers_ && !process_.is_current(); }

  void await_job() {
    while (!job_) {
      if (has_lost_worker_) throw std::bad_alloc();
      if (pipeline_->is_stopped()) {
        // Only the interpreter's exit stops a reader in use. That must not pass for the end of
        // data.
        PyErr_SetNone(PyExc_SystemExit);
        throw py::error_already_set();
      }
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      const WithoutGil unlocked;
      job_ = pipeline_->next(kTimeBetweenSignalChecks);
    }
    batch_ = damage_reported_ = 0;
  }

  void report_damage_so_far() {
    const std::vector<Job::Damaged>& damage = job_->damage;
    while (damage_reported_ < damage.size() && damage[damage_reported_].before_batch <= batch_) {
      report_damage(feed_().cast<Feed&>().on_damage, damage[damage_reported_++].damage);
    }
  }

  py::object make_batch() {
    if (!results_) results_.emplace(results_of(*schema_, *job_));
    const size_t begin = batch_ == 0 ? 0 : job_->batch_ends[batch_ - 1];
    const size_t end = job_->batch_ends[batch_++];
    if (schema_->single && end - begin != 1) throw py::value_error("expected one record");
    return results_->make(begin, end);
  }

  void finish_job() {
    results_.reset();
    const std::unique_ptr<Job> job = std::move(job_);
    if (job->error) std::rethrow_exception(job->error);
    is_finished_ = job->is_last;
  }

  std::shared_ptr<CompiledSchema> schema_;
  // Weak, because the workers keep this alive, and through on_damage would keep its owner too.
  py::weakref feed_;
  bool has_workers_;
  std::atomic<bool> has_lost_worker_ = false;
  OwningProcess process_;
  std::unique_ptr<pipeline::Pipeline> pipeline_;

  std::unique_ptr<Job> job_;
  std::optional<Results> results_;
  size_t batch_ = 0;
  size_t damage_reported_ = 0;
  bool is_running_ = false;
  bool is_finished_ = false;
};

}  // namespace

void bind_batches(py::module_& module) {
  py::class_<Table, std::shared_ptr<Table>>(module, "RecordTable")
      .def(py::init(&make_table), "paths"_a, "offsets"_a, "fetch"_a = py::none())
      .def("__len__", &Table::size)
      .def("read", &read_table, "indices"_a, "schema"_a.none(), "options"_a)
      .def("locate", [](const Table& table, int64_t index) {
        const auto [path, number, offset] = table.locate(index);
        return py::make_tuple(to_text(*path), number, offset);
      });
  py::class_<Feed>(module, "Feed", py::custom_type_setup(track_member<Feed, &Feed::on_damage>));
  module.def("stream_feed", &stream_feed, "segments"_a, "options"_a, py::kw_only(),
             "batch_size"_a = 1, "drop_remainder"_a = false, "schedule"_a = py::none(),
             "shuffle_buffer"_a = 0, "seed"_a = 0);
  module.def("table_feed", &table_feed, "table"_a.none(false), "options"_a, "plan"_a);
  py::class_<BatchReader>(module, "BatchReader", py::custom_type_setup(make_iterator<BatchReader>))
      .def(py::init<py::handle, std::shared_ptr<CompiledSchema>, size_t, size_t>(), "feed"_a,
           "schema"_a.none(false), "workers"_a, "prefetch"_a)
      .def("work", &BatchReader::work)
      .def("stop", &BatchReader::stop);
}

}  // namespace tfrio::bindings
