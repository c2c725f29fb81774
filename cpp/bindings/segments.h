// Python's files, streams and reading options, as the core's.
#pragma once

#include "bindings/string_maker.h"
#include "record/record_stream.h"

namespace tfrio::bindings {

struct ReadOptions {
  record::ReadOptions core;
  py::object on_damage;  // Or None.
  // A table is read by many calls, which share these options and so the memory of their strings.
  std::shared_ptr<StringMaker> strings = StringMaker::create();
};

// The source takes the GIL for itself, so any thread may call it or drop it.
record::SegmentSource segment_source(py::object iterator);

// Marks an iterator as in use, since it lets go of the GIL and calls back into Python.
class InUse {
 public:
  explicit InUse(std::atomic<bool>& flag) : flag_(flag) {
    if (flag.exchange(true, std::memory_order_acquire))
      throw py::value_error("this iterator is already running");
  }
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;
  ~InUse() { flag_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& flag_;
};

}  // namespace tfrio::bindings
