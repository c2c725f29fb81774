#include "pool/pool.h"

#include <algorithm>
#include <thread>

namespace tfrio::pool {
namespace {

using Clock = std::chrono::steady_clock;

// Most waits are shorter than going to sleep and being woken would be.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr std::chrono::milliseconds kLongWait{1000};

thread_local const Pool* pool_worked_for = nullptr;

}  // namespace

bool is_worker() { return pool_worked_for; }

bool is_stopping() { return pool_worked_for && pool_worked_for->is_stopped(); }

void Pool::draw_from(std::shared_ptr<Feed> feed, size_t prefetch) {
  feed_ = std::move(feed);
  prefetch_ = prefetch;
}

void Pool::submit(std::unique_ptr<Job> job) {
  const Lock lock(mutex_);
  add(std::move(job));
}

size_t Pool::pending() {
  const Lock lock(mutex_);
  return entries_.size();
}

void Pool::work() {
  Lock lock(mutex_);
  pool_worked_for = this;
  ++workers_;
  while (!stopped_) {
    if (try_plan(lock, kLongWait) || try_run(lock)) continue;
    if (exhausted_ || stopped_) break;
    await_change(lock, kLongWait);
  }
  --workers_;
  pool_worked_for = nullptr;
}

std::unique_ptr<Job> Pool::next(std::chrono::milliseconds patience) {
  const auto is_ready = [this] {
    return !entries_.empty() && entries_.front().state == Entry::kDone;
  };
  Lock lock(mutex_);
  while (!is_ready()) {
    // A consumer that is blocked on a stream could not take the jobs that are ready.
    const bool may_plan = feed_ && (workers_ == 0 || !feed_->plans_slowly());
    if (try_run(lock) || (may_plan && try_plan(lock, patience)) || is_ready()) continue;
    if (!await_change(lock, patience)) return nullptr;
  }
  std::unique_ptr<Job> job = std::move(entries_.front().job);
  bytes_held_ -= entries_.front().bytes;
  entries_.pop_front();
  if (feed_) announce();
  return job;
}

void Pool::stop() {
  const Lock lock(mutex_);
  stopped_ = true;
  announce();
}

bool Pool::has_room() const {
  const size_t jobs = claims_.size() + entries_.size();
  if (jobs <= std::max<size_t>(prefetch_, workers_ > 0)) return true;
  return jobs - prefetch_ <= workers_ &&
         bytes_held_ + (claims_.size() + 1) * last_job_bytes_ <= kMostBytesAhead;
}

bool Pool::try_plan(Lock& lock, std::chrono::milliseconds patience) {
  if (!feed_ || exhausted_ || !has_room()) return false;
  if (!claims_.empty() && feed_->plans_slowly()) return false;
  const uint64_t claim = claims_.emplace_back(++claims_made_);
  if (workers_ > 0) {
    const size_t jobs = claims_.size();
    lock.unlock();
    feed_->read_ahead(jobs);
    lock.lock();
  }
  if (!await_turn(claim, lock, patience)) return false;

  lock.unlock();
  std::unique_ptr<Job> job = feed_->plan();
  lock.lock();
  claims_.pop_front();
  exhausted_ |= job->is_last || job->error;
  Entry& entry = add(std::move(job));
  // Slow planning is the bottleneck, so its thread goes back to it and leaves the rest to others.
  if (!feed_->plans_slowly()) run(entry, lock);
  return true;
}

// Planning in the order of the claims gives each thread the bytes that it has just read. A claim
// is given up if the one before it takes long, as it does on reaching a silent pipe.
bool Pool::await_turn(uint64_t claim, Lock& lock, std::chrono::milliseconds patience) {
  while (!exhausted_ && !stopped_) {
    if (claims_.front() == claim) return true;
    if (!await_change(lock, patience)) break;
  }
  std::erase(claims_, claim);
  announce();
  return false;
}

Pool::Entry& Pool::add(std::unique_ptr<Job> job) {
  const size_t bytes = job->bytes;
  Entry& entry = entries_.emplace_back(Entry{std::move(job), Entry::kPlanned, bytes});
  bytes_held_ += bytes;
  announce();
  return entry;
}

bool Pool::try_run(Lock& lock) {
  const auto entry = std::ranges::find(entries_, Entry::kPlanned, &Entry::state);
  if (entry == entries_.end()) return false;
  run(*entry, lock);
  return true;
}

// The entry stays where it is: a deque does not move its items, and only a finished one is removed.
void Pool::run(Entry& entry, Lock& lock) {
  entry.state = Entry::kRunning;
  Job& job = *entry.job;
  bool is_interrupted = false;
  lock.unlock();
  try {
    job.run();
  } catch (const Interrupt& interrupt) {
    job.error = interrupt.cause;
    is_interrupted = pool_worked_for != this;
  } catch (const std::exception&) {
    job.error = std::current_exception();
  }
  lock.lock();
  exhausted_ |= feed_ && job.error;
  bytes_held_ += job.bytes - entry.bytes;
  last_job_bytes_ = entry.bytes = job.bytes;
  entry.state = Entry::kDone;
  announce();
  if (is_interrupted && &entry != &entries_.front()) std::rethrow_exception(job.error);
}

void Pool::announce() {
  ++changes_;
  changed_.notify_all();
}

bool Pool::await_change(Lock& lock, std::chrono::milliseconds patience) {
  const uint64_t seen = changes_;
  const auto has_changed = [&] { return changes_ != seen; };
  lock.unlock();
  for (const auto until = Clock::now() + kSpinTime; !has_changed() && Clock::now() < until;) {
    std::this_thread::yield();
  }
  lock.lock();
  return changed_.wait_for(lock, patience, has_changed);
}

}  // namespace tfrio::pool
