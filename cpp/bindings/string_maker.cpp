#include "bindings/string_maker.h"

namespace tfrio::bindings {
namespace {

constexpr uint64_t kShortestRound = 4 << 20;
constexpr uint64_t kLongestRound = 256 << 20;

// The most memory that stays in the heaps for the next reader, such as that of the next epoch.
constexpr size_t kMostLeftBehind = 32 << 20;

// It is never destroyed, since the interpreter is gone by then.
std::vector<py::object>& left_behind = *new std::vector<py::object>;

uintptr_t address_of(py::handle object) { return reinterpret_cast<uintptr_t>(object.ptr()); }

}  // namespace

std::shared_ptr<StringMaker> StringMaker::create() {
  return {new StringMaker, [](StringMaker* maker) {
            const WithGil gil;
            delete maker;
          }};
}

// Only memory that was used over and over is left. If the caller kept its strings, the highest
// would hold on to all of theirs once they are dropped.
StringMaker::~StringMaker() {
  if (heaps_.empty()) return;
  left_behind.clear();
  size_t room = kMostLeftBehind;
  for (auto& [thread, heap] : heaps_) {
    const size_t span = heap.highest_address - heap.lowest_address;
    if (span > room || heap.bytes_made < 4 * span) continue;
    room -= span;
    left_behind.push_back(address_of(heap.highest) > address_of(heap.highest_of_last_round)
                              ? heap.highest
                              : heap.highest_of_last_round);
  }
}

StringMaker::Heap& StringMaker::own_heap() {
  const std::thread::id thread = std::this_thread::get_id();
  if (!last_used_ || last_used_->first != thread) last_used_ = &*heaps_.try_emplace(thread).first;
  return last_used_->second;
}

void StringMaker::Heap::add(py::handle string, size_t size) {
  if (bytes_made >= end_of_round) {
    highest_of_last_round = std::move(highest);
    end_of_round = bytes_made + std::clamp(bytes_made, kShortestRound, kLongestRound);
  }
  if (address_of(string) > address_of(highest))
    highest = py::reinterpret_borrow<py::object>(string);
  lowest_address = std::min(lowest_address, address_of(string));
  highest_address = std::max(highest_address, address_of(string) + size);
  bytes_made += size;
}

}  // namespace tfrio::bindings
