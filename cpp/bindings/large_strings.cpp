#include "bindings/large_strings.h"

namespace tfrio::bindings {
namespace {

using example::Schema;
using pipeline::Job;

// Below this mean size, allocating a string costs about as much as copying it.
constexpr size_t kLargeString = 4 << 10;

// Objects that no string takes over only hold memory, so an attempt that fails is not soon
// repeated.
constexpr int64_t kJobsBetweenAttempts = 64;

LargeStrings& strings_of(Job& job) {
  if (!job.attachment) {
    job.attachment = std::shared_ptr<LargeStrings>(new LargeStrings, [](LargeStrings* strings) {
      const WithGil gil;
      delete strings;
    });
  }
  return *static_cast<LargeStrings*>(job.attachment.get());
}

bool has_object(Job& job, Bytes string) { return job.attachment && strings_of(job).holds(string); }

template <typename Visit>
void for_each_string(Job& job, Visit visit) {
  for (size_t i = 0; i < job.decoder->columns().size(); ++i) {
    std::ranges::for_each(job.decoder->strings_in(i), visit);
  }
}

// A large record is often little more than one string. Reading it into an object, which is then cut
// down to that string, saves a copy to cold memory. Returns whether strings took most of the bytes.
bool decode_in_objects(const Schema& schema, Job& job) {
  size_t allocated = 0;
  {
    const WithGil gil;
    for (Job::Unread& unread : job.unread) {
      const size_t size = job.records[unread.row].size + record::kFooterSize;
      unread.home = strings_of(job).allocate(size);
      allocated += size;
    }
  }
  job.decode(schema);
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
    for_each_string(job, [&](Bytes& string) {
      if (string.empty() || has_object(job, string)) return;
      uint8_t* contents = strings_of(job).allocate(string.size());
      copies.emplace_back(string, contents);
      string = {contents, string.size()};
    });
  }
  for (const auto& [from, to] : copies) copy_bytes(from, to);
  job.release_records();
}

}  // namespace

uint8_t* LargeStrings::allocate(size_t size) {
  py::object blank = checked(PyBytes_FromStringAndSize(nullptr, size));
  auto* contents = reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(blank.ptr()));
  objects_.emplace(contents, std::move(blank));
  return contents;
}

py::object LargeStrings::take(Bytes string) {
  if (!holds(string)) return to_bytes(string);
  PyObject* object = objects_.extract(string.data()).mapped().release().ptr();
  _PyBytes_Resize(&object, string.size());  // A failure leaves it null.
  return checked(object);
}

pipeline::Pipeline::Decode decode_with_large_strings() {
  return [pause = std::make_shared<std::atomic<int64_t>>(0)](const Schema& schema, Job& job) {
    if (!schema.views_records()) return job.decode(schema);
    if (job.unread.empty() || --*pause >= 0) {
      job.decode(schema);
    } else if (!decode_in_objects(schema, job)) {
      *pause = kJobsBetweenAttempts;
    }
    if (!job.batch_ends.empty()) copy_to_objects_if_large(job);
  };
}

}  // namespace tfrio::bindings
