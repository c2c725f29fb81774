// Where decoded values go.
#pragma once

#include "base/buffer.h"

namespace tfrio::example {

// Offsets are int64 and start with 0.
struct Column {
  Column() {}  // With `= default`, a vector would first clear each with a slow string instruction.

  Buffer values;   // Of the spec's dtype; or for joined strings, offsets into `text`.
  Buffer splits;   // Offsets of each list into the values, unless the width is fixed.
  Buffer steps;    // Offsets of each record into the lists, for a feature list.
  Buffer present;  // A bool a record, if nullable.
  Buffer text;
  Bytes borrowed;  // Stands in for `values`, if it is not empty.
};

inline void push_offset(Buffer& offsets, size_t count) {
  offsets.push<int64_t>(load<int64_t>(offsets.end() - sizeof(int64_t)) + count);
}

// A Feature or FeatureList that is yet to be decoded, if `row` is the current one.
struct Slot {
  Bytes value;
  size_t row = SIZE_MAX;
};

}  // namespace tfrio::example
