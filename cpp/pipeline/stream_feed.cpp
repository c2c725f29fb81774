#include "pipeline/stream_feed.h"

namespace tfrio::pipeline {
namespace {

using record::Need;
using record::Record;

// A record that is left unread keeps its file open, and a batch can span any number of files.
constexpr size_t kMostFilesHeld = 3;

bool holds_records(Bytes bytes, size_t count) {
  size_t found = 0;
  record::for_each_frame(bytes, [&](Bytes) { return ++found < count; });
  return found >= count;
}

}  // namespace

StreamFeed::StreamFeed(record::SegmentSource segments, const record::ReadOptions& options,
                       Batching batching)
    : Feed(options),
      records_(std::move(segments), options, &ahead_),
      batching_(std::move(batching)),
      random_(batching_.seed) {
  if (batching_.batch_size == 0) throw std::invalid_argument("batch_size must be at least 1");
}

void StreamFeed::fill(Job& job) {
  job_bytes_ = bytes_scanned_ = files_held_ = 0;
  job.records.reserve(std::min(batching_.batch_size, Job::kTargetRecords));
  do {
    job.is_last = !plan_batch(job);
  } while (!job.is_last && !is_full(job));
  job.bytes = job_bytes_ + job.records.size() * job.default_bytes_per_row();
  publish_progress();
}

// Returns false if no batch can follow.
bool StreamFeed::plan_batch(Job& job) {
  const int64_t size = batching_.schedule ? batching_.schedule() : batching_.batch_size;
  if (size == 0) {
    // Reading on lets a segment that has given its last record check that it is at its end.
    Record unwanted;
    if (records_.is_spent()) scan(unwanted, Need::kLocation, job);
    return false;
  }
  if (size < 0) return pass_over(-static_cast<uint64_t>(size), job);

  int64_t taken = 0;
  const size_t start = job_bytes_;
  const auto is_whole = [&] {
    return taken == size || job_bytes_ - start >= batching_.batch_bytes;
  };
  while (!is_whole() && take(job)) {
    const size_t bytes_left =
        batching_.batch_bytes - std::min(job_bytes_ - start, batching_.batch_bytes);
    taken += 1 + take_neighbours(size - taken - 1, bytes_left, job);
  }
  if (batching_.schedule) {
    // Under recovery a short batch is still delivered, so that the ranks stay in step.
    if (taken < size && !reading.options.recover) {
      throw record::DataLoss(records_.end(), record::kFewerRecords);
    }
    job.batch_ends.push_back(job.records.size());
    return true;
  }
  if (is_whole() || (taken > 0 && !batching_.drop_remainder)) {
    job.batch_ends.push_back(job.records.size());
  }
  return is_whole();
}

bool StreamFeed::pass_over(uint64_t count, Job& job) {
  for (Copy skipped; count > 0; --count) {
    const bool found = batching_.shuffle_buffer > 0 ? take_shuffled(skipped, job)
                                                    : scan(skipped.record, Need::kLocation, job);
    if (found) continue;
    if (!reading.options.recover) throw record::DataLoss(records_.end(), record::kFewerRecords);
    break;
  }
  return true;
}

inline bool StreamFeed::take(Job& job) {
  Record record;
  if (batching_.shuffle_buffer > 0) {
    Copy copy;
    if (!take_shuffled(copy, job)) return false;
    job.copies.push_back(std::move(copy.memory));
    record = copy.record;
  } else {
    const Need need = files_held_ < kMostFilesHeld ? Need::kLocation : Need::kRead;
    if (!scan(record, need, job)) return false;
    const record::Window& window = *records_.window();
    if (!record.data) {
      files_held_ += job.unread.empty() || job.unread.back().input != window.input();
      job.unread.push_back({job.records.size(), window.input()});
    } else if (job.blocks.empty() || job.blocks.back() != window.block()) {
      job.blocks.push_back(window.block());
    }
  }
  job.records.push_back(record);
  job_bytes_ += record.size + record::kFramingSize;
  return true;
}

// Takes records that follow the last one in its block, which the job already holds.
size_t StreamFeed::take_neighbours(size_t most, size_t enough_bytes, Job& job) {
  if (batching_.shuffle_buffer > 0 || !job.records.back().data) return 0;
  size_t count = 0;
  size_t bytes = 0;
  for (Record record;
       count < most && bytes < enough_bytes && records_.next_buffered(record, Need::kRead);
       ++count) {
    job.records.emplace_back() = record;
    bytes += record.size + record::kFramingSize;
  }
  job_bytes_ += bytes;
  bytes_scanned_ += bytes;
  return count;
}

// The buffer holds copies, since a view would keep a whole block alive for one record.
bool StreamFeed::take_shuffled(Copy& copy, Job& job) {
  Record record;
  while (shuffled_.size() < batching_.shuffle_buffer && scan(record, Need::kRead, job)) {
    Buffer memory;
    memory.append({record.data, record.size + record::kFooterSize});
    record.data = memory.data();
    shuffled_.push_back({record, std::move(memory)});
  }
  if (shuffled_.empty()) return false;
  std::swap(shuffled_[random_.below(shuffled_.size())], shuffled_.back());
  copy = std::move(shuffled_.back());
  shuffled_.pop_back();
  return true;
}

inline bool StreamFeed::scan(Record& record, Need need, Job& job) {
  if (has_ended_) return false;
  if (!records_.next_buffered(record, need)) {
    try {
      has_ended_ = !records_.next(record, need);
    } catch (const std::exception&) {
      collect_damage(job);
      throw;
    }
    collect_damage(job);
    if (has_ended_) return false;
  }
  bytes_scanned_ += record.size + record::kFramingSize;
  return true;
}

void StreamFeed::collect_damage(Job& job) {
  for (record::Damage& damage : std::exchange(records_.damage(), {})) {
    job.damage.push_back({job.batch_ends.size(), std::move(damage)});
  }
}

bool StreamFeed::is_full(const Job& job) const {
  if (job_bytes_ + job.records.size() * job.default_bytes_per_row() >= Job::kTargetBytes)
    return true;
  if (std::max(job.records.size(), job.batch_ends.size()) >= Job::kTargetRecords) return true;
  // A pipe that has nothing more for now must not hold back the batches that it has given.
  const record::Window* window = records_.window();
  if (!window || !window->is_stream() || job.batch_ends.empty()) return false;
  return !holds_records({window->data(), window->size()},
                        job.records.size() / job.batch_ends.size());
}

void StreamFeed::publish_progress() {
  const record::Window* window = records_.window();
  plans_slowly_ = window && window->is_stream();
  const std::lock_guard lock(progress_mutex_);
  offset_ = window ? window->offset() : 0;
  // The first job also fills the shuffle buffer, which says nothing about the next.
  bytes_per_job_ = batching_.shuffle_buffer > 0 ? job_bytes_ : bytes_scanned_;
}

void StreamFeed::read_ahead(size_t jobs) {
  std::unique_lock lock(progress_mutex_);
  // A little extra spares the planner, whom others wait for, a read of its own.
  const uint64_t goal = offset_ + jobs * bytes_per_job_ + bytes_per_job_ / 8;
  lock.unlock();
  try {
    ahead_.read_to(goal);
  } catch (const std::bad_alloc&) {
    // The planner reads for itself.
  }
}

}  // namespace tfrio::pipeline
