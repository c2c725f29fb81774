#include "pipeline/pipeline.h"

#include <thread>

namespace tfrio::pipeline {
namespace {

using Clock = std::chrono::steady_clock;

// Most waits are shorter than going to sleep and being woken would be.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr std::chrono::milliseconds kLongWait{1000};

}  // namespace

Pipeline::Pipeline(std::shared_ptr<Feed> feed, const example::Schema& schema, size_t workers,
                   size_t prefetch, Decode decode)
    : feed_(std::move(feed)),
      schema_(schema),
      workers_(workers),
      capacity_(workers + 1 + prefetch),
      decode_(std::move(decode)) {}

void Pipeline::work() {
  Lock lock(mutex_);
  while (!stopped_) {
    if (try_plan(lock, kLongWait) || try_run(lock)) continue;
    if (exhausted_ || stopped_) return;
    await_change(lock, kLongWait);
  }
}

std::unique_ptr<Job> Pipeline::next(std::chrono::milliseconds patience) {
  const auto is_ready = [this] {
    return !entries_.empty() && entries_.front().state == Entry::kDone;
  };
  Lock lock(mutex_);
  while (!stopped_) {
    if (is_ready()) {
      std::unique_ptr<Job> job = std::move(entries_.front().job);
      entries_.pop_front();
      announce();
      return job;
    }
    // A consumer that is blocked on a stream could not take the batches that are ready.
    const bool may_plan = workers_ == 0 || !feed_->plans_slowly();
    if (try_run(lock) || (may_plan && try_plan(lock, patience)) || is_ready()) continue;
    if (!await_change(lock, patience)) break;
  }
  return nullptr;
}

void Pipeline::stop() {
  const Lock lock(mutex_);
  stopped_ = true;
  announce();
}

bool Pipeline::try_plan(Lock& lock, std::chrono::milliseconds patience) {
  if (exhausted_ || claims_.size() + entries_.size() >= capacity_) return false;
  if (!claims_.empty() && feed_->plans_slowly()) return false;
  auto job = std::make_unique<Job>();
  job->default_bytes_per_row = schema_.default_bytes_per_row();
  claims_.push_back(job.get());
  if (workers_ > 0) {
    const size_t jobs = claims_.size();
    lock.unlock();
    feed_->read_ahead(jobs);
    lock.lock();
  }
  if (!await_turn(job.get(), lock, patience)) return false;

  lock.unlock();
  try {
    feed_->plan(*job);
  } catch (const std::exception&) {
    job->error = std::current_exception();
  }
  lock.lock();
  claims_.pop_front();
  exhausted_ |= job->is_last || job->error;
  Entry& entry = entries_.emplace_back(Entry{std::move(job), Entry::kPlanned});
  announce();
  // Slow planning is the bottleneck, so its thread goes back to it and leaves the rest to others.
  if (!feed_->plans_slowly()) run(entry, lock);
  return true;
}

// Planning in the order of the claims gives each thread the bytes that it has just read. A claim
// is given up if the one before it takes long, as it does on reaching a silent pipe.
bool Pipeline::await_turn(const Job* claim, Lock& lock, std::chrono::milliseconds patience) {
  while (!exhausted_ && !stopped_) {
    if (claims_.front() == claim) return true;
    if (!await_change(lock, patience)) break;
  }
  std::erase(claims_, claim);
  announce();
  return false;
}

bool Pipeline::try_run(Lock& lock) {
  const auto entry = std::ranges::find(entries_, Entry::kPlanned, &Entry::state);
  if (entry == entries_.end()) return false;
  run(*entry, lock);
  return true;
}

// The entry stays where it is: a deque does not move its items, and only a finished one is removed.
void Pipeline::run(Entry& entry, Lock& lock) {
  entry.state = Entry::kRunning;
  Job& job = *entry.job;
  lock.unlock();
  feed_->fetch(job);
  try {
    decode_ ? decode_(schema_, job) : job.decode(schema_);
  } catch (const std::exception&) {
    job.batch_ends.clear();
    job.error = std::current_exception();
  }
  lock.lock();
  exhausted_ |= job.error != nullptr;
  entry.state = Entry::kDone;
  announce();
}

void Pipeline::announce() {
  ++changes_;
  changed_.notify_all();
}

bool Pipeline::await_change(Lock& lock, std::chrono::milliseconds patience) {
  const uint64_t seen = changes_;
  const auto has_changed = [&] { return changes_ != seen; };
  lock.unlock();
  for (const auto until = Clock::now() + kSpinTime; !has_changed() && Clock::now() < until;) {
    std::this_thread::yield();
  }
  lock.lock();
  return changed_.wait_for(lock, patience, has_changed);
}

}  // namespace tfrio::pipeline
