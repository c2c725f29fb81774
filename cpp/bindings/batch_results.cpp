#include "bindings/batch_results.h"

#include <pybind11/eval.h>

namespace tfrio::bindings {
namespace {

using pipeline::Job;

// Below this mean size, allocating a string costs about as much as copying it.
constexpr size_t kLargeString = 4 << 10;

// Objects that no string takes over only hold memory, so an attempt that fails is not soon
// repeated.
constexpr int64_t kJobsBetweenAttempts = 64;

// The Python objects of a job.
struct Objects {
  LargeStrings strings;
  std::thread::id decoded_by;
  std::optional<Results> results;
  std::vector<py::object> batches;  // Those that are made already.
};

void attach_objects(Job& job, std::shared_ptr<StringMaker> strings) {
  job.attachment = std::shared_ptr<Objects>(
      new Objects{LargeStrings(std::move(strings)), std::this_thread::get_id(), {}, {}},
      [](Objects* objects) {
        const WithGil gil;
        delete objects;
      });
}

Objects& objects_of(Job& job) { return *static_cast<Objects*>(job.attachment.get()); }

bool has_object(Job& job, Bytes string) { return objects_of(job).strings.holds(string); }

// Without a schema, the strings are the payloads.
template <typename Visit>
void for_each_string(Job& job, Visit visit) {
  if (!job.reading.schema) {
    for (record::Record& record : std::span(job.records).first(job.batch_ends.back())) {
      Bytes payload = record.payload();
      visit(payload);
      record.data = payload.data();
    }
    return;
  }
  for (size_t i = 0; i < job.decoder->columns().size(); ++i) {
    std::ranges::for_each(job.decoder->strings_in(i), visit);
  }
}

// A free-threaded Python leaves an object that the caller drops to the thread that made it, which
// frees it when it next runs Python code. A worker may otherwise run none until the data ends.
void free_dropped_strings() {
  if (!kHasGil && pool::is_worker()) py::eval("None", py::dict());
}

// A large record is often little more than one string. Reading it into an object, which is then cut
// down to that string, saves a copy to cold memory. Returns whether strings took most of the bytes.
bool decode_in_objects(Job& job) {
  size_t allocated = 0;
  {
    const WithGil gil;
    free_dropped_strings();
    for (Job::Unread& unread : job.unread) {
      const size_t size = job.records[unread.row].size + record::kFooterSize;
      unread.into = objects_of(job).strings.allocate(size);
      allocated += size;
    }
  }
  job.decode();
  if (job.batch_ends.empty()) return false;
  size_t taken = 0;
  for_each_string(job, [&](Bytes string) {
    if (has_object(job, string)) taken += string.size();
  });
  return taken >= allocated - allocated / 4;
}

void copy_to_objects_if_large(Job& job) {
  size_t count = 0;
  size_t bytes = 0;
  for_each_string(job, [&](Bytes string) {
    if (has_object(job, string)) return;
    ++count;
    bytes += string.size();
  });
  if (bytes <= count * kLargeString) return;

  std::vector<std::pair<Bytes, uint8_t*>> copies;
  {
    const WithGil gil;
    free_dropped_strings();
    for_each_string(job, [&](Bytes& string) {
      if (string.empty() || has_object(job, string)) return;
      uint8_t* contents = objects_of(job).strings.allocate(string.size());
      copies.emplace_back(string, contents);
      string = {contents, string.size()};
    });
  }
  for (const auto& [from, to] : copies) copy_bytes(from, to);
  job.release_records();
}

// Takes the GIL only to allocate.
void decode_with_large_strings(Job& job, std::atomic<int64_t>& jobs_until_attempt) {
  if (job.unread.empty() || --jobs_until_attempt >= 0) {
    job.decode();
  } else if (!decode_in_objects(job)) {
    jobs_until_attempt = kJobsBetweenAttempts;
  }
  if (!job.batch_ends.empty()) copy_to_objects_if_large(job);
}

py::object make_batch(Job& job, const CompiledSchema* schema, size_t batch) {
  const size_t begin = batch == 0 ? 0 : job.batch_ends[batch - 1], end = job.batch_ends[batch];
  Objects& objects = objects_of(job);
  if (!schema) {
    const npy_intp count = end - begin;
    return object_array({&count, 1}, count, [&](size_t i) {
      return objects.strings.take(job.records[begin + i].payload());
    });
  }
  if (schema->single && end - begin != 1) throw py::value_error("expected one record");
  if (!objects.results) {
    objects.results.emplace(*schema, *job.decoder, [&job](size_t row) {
      const record::Location& location = job.records[row].location;
      return Origin{location.path, location.number};
    });
    objects.results->use_strings(&objects.strings);
    if (objects.decoded_by != std::this_thread::get_id()) objects.results->prefetch_strings();
  }
  return objects.results->make(begin, end);
}

void make_all_batches(Job& job, const CompiledSchema* schema) {
  const WithGil gil;
  std::vector<py::object>& batches = objects_of(job).batches;
  try {
    while (batches.size() < job.batch_ends.size()) {
      batches.push_back(make_batch(job, schema, batches.size()));
    }
  } catch (const std::exception&) {
    job.batch_ends.resize(batches.size());
    job.fail_at(SIZE_MAX, std::current_exception());
  }
}

}  // namespace

pipeline::Reading reading_of(const record::ReadOptions& options, const CompiledSchema* schema,
                             bool has_workers, std::shared_ptr<StringMaker> strings) {
  // Other results take less time to make than it takes to hand the GIL from thread to thread.
  const bool finishes_early = has_workers && schema && schema->finish_is_slow;
  const bool makes_strings = schema ? schema->core.views_records() : has_workers;
  auto decode = [=, jobs_until_attempt = std::make_shared<std::atomic<int64_t>>(0)](Job& job) {
    attach_objects(job, strings);
    makes_strings ? decode_with_large_strings(job, *jobs_until_attempt) : job.decode();
    if (finishes_early) make_all_batches(job, schema);
  };
  return {options, schema ? &schema->core : nullptr, decode, nullptr};
}

py::object take_batch(Job& job, const CompiledSchema* schema, size_t batch) {
  const bool is_made = batch < objects_of(job).batches.size();
  return is_made ? std::move(objects_of(job).batches[batch]) : make_batch(job, schema, batch);
}

}  // namespace tfrio::bindings
