#include "bindings/shared_block.h"

#include <thread>

#include "bindings/arrays.h"

namespace tfrio::bindings {
namespace {

constexpr size_t kFullBlock = record::BlockWriter::kBlockSize;
// Less than this is done before a helper could start.
constexpr size_t kBytesWorthSharing = 48 << 10;
// A thread takes so much at a time, so that none is left to wait long for another.
constexpr size_t kBytesAtOnce = 8 << 10;

}  // namespace

size_t SharedBlock::add_rows(JobQueue* helpers, example::Encoder& encoder, size_t first,
                             size_t end) {
  const size_t size_before = size();
  size_t row = first;
  // Large records are mostly copied, which is quicker than the writing that helpers also do.
  const bool is_worth_sharing =
      mean_size_ < record::kLargePayload && (end - first) * mean_size_ >= kBytesWorthSharing;
  if (helpers && is_worth_sharing && !is_full()) {
    const size_t fitting = (kFullBlock - size_before + kBytesWorthSharing) / mean_size_ + 1;
    row = add_together(*helpers, encoder, first, first + std::min(fitting, end - first));
  }
  if (row == first) {
    const WithoutGil unlocked;
    while (row < end && (row == first || !is_full())) add(encoder, row++);
  }
  if (row > first) mean_size_ = (size() - size_before) / (row - first);
  return row - first;
}

size_t SharedBlock::largest_payload() const {
  size_t largest = 0;
  const auto measure = [&](Bytes frame) { largest = std::max(largest, frame.size()); };
  for (const Lane& lane : lanes_) record::for_each_frame(lane.frames.bytes(), measure);
  return largest - std::min(largest, record::kFramingSize);
}

py::tuple SharedBlock::take_parts() {
  end_own_run();
  std::vector<py::object> arrays(lanes_.size());
  py::tuple parts(runs_.size());
  for (size_t i = 0; i < runs_.size(); ++i) {
    const Run& run = runs_[i];
    py::object& array = arrays[run.lane];
    if (!array) array = to_array(lanes_[run.lane].frames.take_block(), NPY_UINT8);
    parts[i] = checked(PySequence_GetSlice(array.ptr(), run.start, run.end));
  }
  clear();
  return parts;
}

void SharedBlock::clear() {
  for (Lane& lane : lanes_) lane.frames.take_block();
  runs_.clear();
  own_run_start_ = helpers_size_ = 0;
}

// Returns the row at which it stopped. If it throws, it has added none.
size_t SharedBlock::add_together(JobQueue& helpers, const example::Encoder& encoder, size_t first,
                                 size_t end) {
  end_own_run();
  for (Lane& lane : lanes_) {
    lane.new_runs.clear();
    lane.next_row = lane.end_row = first;
  }
  lanes_.front().end_row = end;
  const size_t rows_at_once = kBytesAtOnce / mean_size_ + 1;
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<size_t> last_lane = 0;
  try {
    // No signal handler may run until the lanes are settled, since it may use the writer.
    const WithoutGil unlocked;
    helpers.core().for_each(lanes_.size(), [&](size_t) {
      const size_t lane = std::this_thread::get_id() == caller ? 0 : ++last_lane;
      if (lane < lanes_.size()) work(lane, encoder.for_another_thread(), rows_at_once);
    });
    own_run_start_ = lanes_.front().frames.size();
    return keep_new_runs(first);
  } catch (const std::exception&) {
    own_run_start_ = lanes_.front().frames.size();
    throw;
  }
}

void SharedBlock::work(size_t number, example::Encoder encoder, size_t rows_at_once) {
  Lane& lane = lanes_[number];
  // Rows may be far larger than the last ones were.
  const auto has_room = [&] { return lane.frames.size() < 2 * kFullBlock; };
  while (has_room()) {
    std::unique_lock lock(lane.mutex);
    const size_t first = lane.next_row;
    const size_t end = lane.next_row = std::min(first + rows_at_once, lane.end_row);
    lock.unlock();
    if (first == end) {
      if (steal(lane)) continue;
      return;
    }
    if (lane.new_runs.empty() || lane.new_runs.back().end_row != first) {
      lane.new_runs.push_back({number, lane.frames.size(), lane.frames.size(), first, first});
    }
    Run& run = lane.new_runs.back();
    for (; run.end_row < end && has_room(); ++run.end_row) lane.add(encoder, run.end_row);
    run.end = lane.frames.size();
  }
}

// Takes the later half of another lane's rows, and says whether any had some.
bool SharedBlock::steal(Lane& thief) {
  for (Lane& victim : lanes_) {
    std::unique_lock victim_lock(victim.mutex);
    if (victim.next_row == victim.end_row) continue;
    const size_t middle = victim.next_row + (victim.end_row - victim.next_row) / 2;
    const size_t end = std::exchange(victim.end_row, middle);
    victim_lock.unlock();
    const std::lock_guard thief_lock(thief.mutex);
    thief.next_row = middle;
    thief.end_row = end;
    return true;
  }
  return false;
}

// A lane that ran out of room leaves a gap, and the rows after that will be encoded again.
size_t SharedBlock::keep_new_runs(size_t first) {
  std::vector<Run> found;
  helpers_size_ = 0;
  for (const Lane& lane : lanes_) {
    found.insert(found.end(), lane.new_runs.begin(), lane.new_runs.end());
    if (&lane != &lanes_.front()) helpers_size_ += lane.frames.size();
  }
  std::ranges::sort(found, {}, &Run::first_row);
  runs_.reserve(runs_.size() + found.size());
  size_t row = first;
  for (const Run& run : found) {
    if (run.first_row != row) break;
    keep(run);
    row = run.end_row;
  }
  return row;
}

void SharedBlock::end_own_run() {
  const size_t end = lanes_.front().frames.size();
  if (end > own_run_start_) keep({0, own_run_start_, end});
  own_run_start_ = end;
}

void SharedBlock::keep(const Run& run) {
  if (!runs_.empty() && runs_.back().lane == run.lane && runs_.back().end == run.start) {
    runs_.back().end = run.end;
  } else {
    runs_.push_back(run);
  }
}

}  // namespace tfrio::bindings
