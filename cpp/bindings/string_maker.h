// Makes a reader's `bytes` objects, and keeps the memory that they take from going back and forth.
//
// When the caller drops a batch, all its strings are freed at once. If they were at the top of the
// heap, the allocator gives their pages back to the kernel, and the next batch has to fault each in
// again. A heap shrinks only from its top, so a reference to its highest string prevents that.
#pragma once

#include <map>
#include <thread>

#include "bindings/python.h"

namespace tfrio::bindings {

// Its methods need the GIL. In a Python that has none, it keeps nothing.
class StringMaker {
 public:
  // The result may be dropped on any thread.
  static std::shared_ptr<StringMaker> create();
  ~StringMaker();

  // An object of `size` bytes, copied from `contents` or, if that is null, yet to be filled.
  py::object make(const uint8_t* contents, size_t size) {
    py::object string =
        checked(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(contents), size));
    if (kHasGil && size >= kSmallestOnHeap && size <= kLargestKept) own_heap().add(string, size);
    return string;
  }

 private:
  // Python's own allocator serves smaller objects, and does not have the problem.
  static constexpr size_t kSmallestOnHeap = 480;
  // Keeping a larger one would waste more memory than it saves time.
  static constexpr size_t kLargestKept = 8 << 20;

  // The strings that one thread made, since the allocator has a heap for each. The highest is
  // looked for afresh in each round, in case it was an outlier.
  struct Heap {
    void add(py::handle string, size_t size);

    py::object highest;
    py::object highest_of_last_round;
    uintptr_t lowest_address = UINTPTR_MAX;
    uintptr_t highest_address = 0;
    uint64_t bytes_made = 0;
    uint64_t end_of_round = 0;
  };

  Heap& own_heap();

  std::map<std::thread::id, Heap> heaps_;
  std::pair<const std::thread::id, Heap>* last_used_ = nullptr;
};

}  // namespace tfrio::bindings
