// Python's files, streams and reading options, as the core's.
#pragma once

#include "bindings/python.h"
#include "record/record_stream.h"

namespace tfrio::bindings {

struct ReadOptions {
  record::ReadOptions core;
  py::object on_damage;  // Or None.
};

// The source takes the GIL for itself, so any thread may call it or drop it.
record::SegmentSource segment_source(py::object iterator);

// Marks an iterator as in use, since it lets go of the GIL and calls back into Python.
class InUse {
 public:
  explicit InUse(bool& flag) : flag_(flag) {
    if (std::exchange(flag, true)) throw py::value_error("this iterator is already running");
  }
  InUse(const InUse&) = delete;
  InUse& operator=(const InUse&) = delete;
  ~InUse() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace tfrio::bindings
