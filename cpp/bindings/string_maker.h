// Makes a reader's `bytes` objects out of the memory of its earlier ones.
//
// When the caller drops a batch, all its strings are freed at once. The allocator then gives their
// memory back to the kernel, and the next batch has to fault every page in again. So a maker keeps
// a reference to each string, and drops old ones only as it makes new ones.
#pragma once

#include <deque>
#include <thread>
#include <unordered_map>

#include "bindings/python.h"

namespace tfrio::bindings {

#ifdef Py_GIL_DISABLED
inline constexpr bool kHasGil = false;
#else
inline constexpr bool kHasGil = true;
#endif

// Its methods need the GIL. In a Python that has none, it keeps nothing.
class StringMaker {
 public:
  // The result may be dropped on any thread.
  static std::shared_ptr<StringMaker> create();

  // An object of `size` bytes, copied from `contents` or, if that is null, yet to be filled.
  py::object make(const uint8_t* contents, size_t size);

 private:
  struct Kept {
    py::object string;
    size_t size;
  };

  // The allocator has a heap for each thread, so each drops only the strings that it made.
  struct Queue {
    std::deque<Kept> strings;  // The oldest first.
    size_t misses = 0;
    ptrdiff_t bytes_to_drop = 0;
  };

  Queue& own_queue();
  void drop_old(Queue& queue, size_t size);

  std::unordered_map<std::thread::id, Queue> queues_;
  std::pair<const std::thread::id, Queue>* last_used_ = nullptr;
  size_t bytes_kept_ = 0;
};

}  // namespace tfrio::bindings
