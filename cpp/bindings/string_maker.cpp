#include "bindings/string_maker.h"

namespace tfrio::bindings {
namespace {

// Python's own allocator serves smaller objects, and does not have the problem.
constexpr size_t kSmallestKept = 480;
constexpr size_t kMostBytesKept = 32 << 20;

// An old string that is still in use may be on its way to the caller, or be one that the caller
// keeps for good. After this many tries it is taken for the latter.
constexpr size_t kTriesOnOneString = 4;

}  // namespace

std::shared_ptr<StringMaker> StringMaker::create() {
  return {new StringMaker, [](StringMaker* maker) {
            const WithGil gil;
            delete maker;
          }};
}

py::object StringMaker::make(const uint8_t* contents, size_t size) {
  Queue* queue = kHasGil && size >= kSmallestKept ? &own_queue() : nullptr;
  if (queue) drop_old(*queue, size);
  py::object string =
      checked(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(contents), size));
  if (queue && bytes_kept_ + size <= kMostBytesKept) {
    queue->strings.push_back({string, size});
    bytes_kept_ += size;
  }
  return string;
}

StringMaker::Queue& StringMaker::own_queue() {
  const std::thread::id thread = std::this_thread::get_id();
  if (!last_used_ || last_used_->first != thread) last_used_ = &*queues_.try_emplace(thread).first;
  return last_used_->second;
}

// It drops a little more than is made, so that a backlog of unused strings shrinks.
void StringMaker::drop_old(Queue& queue, size_t size) {
  queue.bytes_to_drop += size + size / 16;
  while (queue.bytes_to_drop > 0 && !queue.strings.empty()) {
    const Kept& oldest = queue.strings.front();
    if (oldest.string.ref_count() > 1 && ++queue.misses % kTriesOnOneString != 0) break;
    queue.bytes_to_drop -= oldest.size;
    bytes_kept_ -= oldest.size;
    queue.strings.pop_front();
  }
  queue.bytes_to_drop = std::min<ptrdiff_t>(queue.bytes_to_drop, 0);
}

}  // namespace tfrio::bindings
