#include "pool/job_queue.h"

#include <algorithm>
#include <utility>

#include "pool/pool.h"
#include "pool/spin.h"

namespace tfrio::pool {
namespace {

constexpr std::chrono::milliseconds kLongWait{1000};

thread_local const JobQueue* queue_helped = nullptr;
thread_local JobQueue* queue_of_running_job = nullptr;

struct FunctionJob final : Job {
  explicit FunctionJob(std::function<void()> its_function) : function(std::move(its_function)) {}
  void run() override { function(); }

  std::function<void()> function;
};

}  // namespace

void for_each(size_t count, const std::function<void(size_t)>& call) {
  const auto inner = std::make_shared<JobQueue>();
  if (JobQueue* outer = queue_of_running_job) {
    const JobQueue::Lock lock(outer->mutex_);
    inner->pool_ = outer->pool_;
    inner->most_helpers_ = outer->most_helpers_;
  }
  inner->for_each(count, call);
}

bool is_worker() { return queue_helped; }

bool is_stopping() { return queue_helped && queue_helped->is_stopped(); }

void JobQueue::draw_from(std::shared_ptr<Feed> feed, size_t prefetch) {
  feed_ = std::move(feed);
  prefetch_ = prefetch;
}

void JobQueue::submit(std::unique_ptr<Job> job) {
  const Lock lock(mutex_);
  add(std::move(job));
}

size_t JobQueue::pending() {
  const Lock lock(mutex_);
  return entries_.size();
}

void JobQueue::use_pool(std::shared_ptr<Pool> pool, size_t most_helpers) {
  const Lock lock(mutex_);
  pool_ = std::move(pool);
  most_helpers_ = most_helpers;
  ask_for_help();
}

std::unique_ptr<Job> JobQueue::next(std::chrono::milliseconds patience) {
  const auto is_ready = [this] {
    return !entries_.empty() && entries_.front().state == Entry::kDone;
  };
  Lock lock(mutex_);
  while (!is_ready()) {
    if (helper_failure_) std::rethrow_exception(helper_failure_);
    // A consumer that is blocked on a stream could not take the jobs that are ready.
    const bool may_plan = feed_ && (helpers_ == 0 || !feed_->plans_slowly());
    if (try_run(lock) || (may_plan && try_plan(lock, patience)) || is_ready()) continue;
    if (!await_change(lock, patience)) return nullptr;
  }
  std::unique_ptr<Job> job = std::move(entries_.front().job);
  bytes_held_ -= entries_.front().bytes;
  entries_.pop_front();
  if (feed_) announce();
  return job;
}

void JobQueue::for_each(size_t count, const std::function<void(size_t)>& call) {
  std::atomic<size_t> next_number = 0;
  std::mutex failure_mutex;
  size_t first_failed = count;
  std::exception_ptr failure;
  const auto take_numbers = [&] {
    for (size_t number; (number = next_number++) < count;) {
      try {
        call(number);
      } catch (const std::exception&) {
        // Every lower number has been taken, so it will still be tried.
        next_number = count;
        std::exception_ptr replaced = std::current_exception();
        const std::lock_guard guard(failure_mutex);
        if (number > first_failed) continue;
        first_failed = number;
        std::swap(failure, replaced);
      }
    }
  };
  try {
    for (size_t jobs = std::min(count, most_helpers_ + 1); jobs > 1; --jobs) {
      submit(std::make_unique<FunctionJob>(take_numbers));
    }
  } catch (const std::bad_alloc&) {
    // Fewer threads do the work. Leaving now would free what their jobs refer to.
  }
  take_numbers();
  while (pending() > 0) next(kLongWait);
  if (failure) std::rethrow_exception(failure);
}

void JobQueue::stop() {
  const Lock lock(mutex_);
  stopped_ = true;
  announce();
}

void JobQueue::await_helpers(std::chrono::milliseconds patience) {
  // The garbage collector may close a queue from inside one of its jobs.
  const size_t own = queue_helped == this;
  Lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return helpers_ == own; });
}

void JobQueue::discard() {
  // These are freed after the lock is released, and the jobs before their feed.
  std::shared_ptr<Feed> feed;
  std::deque<Entry> entries;
  const Lock lock(mutex_);
  stopped_ = true;
  if (helpers_ > 0) return;
  feed.swap(feed_);
  entries.swap(entries_);
}

// Works until nothing is left, or until it is another queue's turn.
void JobQueue::help() {
  Lock lock(mutex_);
  --requests_;
  ++helpers_;
  queue_helped = this;
  try {
    while (!stopped_ && (try_plan(lock, kLongWait) || try_run(lock))) {
      // This queue's own requests, for further helpers, are no reason to leave.
      if (pool_->request_count() > requests_) break;
    }
  } catch (const std::bad_alloc&) {
    // A job may have been lost, so the consumer must not go on.
    if (!lock) lock.lock();
    helper_failure_ = std::current_exception();
    exhausted_ = true;
  }
  queue_helped = nullptr;
  --helpers_;
  announce();
}

void JobQueue::ask_for_help() {
  if (stopped_ || helpers_ + requests_ >= most_helpers_) return;
  if (requests_ >= unstarted_ + can_plan()) return;
  try {
    pool_->request_help(weak_from_this());
    ++requests_;
  } catch (const std::bad_alloc&) {
    // The consumer does the work.
  }
}

bool JobQueue::has_room() const {
  const size_t jobs = claims_.size() + entries_.size();
  if (jobs <= std::max<size_t>(prefetch_, most_helpers_ > 0)) return true;
  return jobs - prefetch_ <= most_helpers_ &&
         bytes_held_ + (claims_.size() + 1) * last_job_bytes_ <= kMostBytesAhead;
}

bool JobQueue::can_plan() const {
  return feed_ && !exhausted_ && has_room() && (claims_.empty() || !feed_->plans_slowly());
}

bool JobQueue::try_plan(Lock& lock, std::chrono::milliseconds patience) {
  if (!can_plan()) return false;
  const uint64_t claim = claims_.emplace_back(++claims_made_);
  if (most_helpers_ > 0) {
    ask_for_help();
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
bool JobQueue::await_turn(uint64_t claim, Lock& lock, std::chrono::milliseconds patience) {
  while (!exhausted_ && !stopped_) {
    if (claims_.front() == claim) return true;
    if (!await_change(lock, patience)) break;
  }
  std::erase(claims_, claim);
  announce();
  return false;
}

JobQueue::Entry& JobQueue::add(std::unique_ptr<Job> job) {
  const size_t bytes = job->bytes;
  Entry& entry = entries_.emplace_back(Entry{std::move(job), Entry::kPlanned, bytes});
  bytes_held_ += bytes;
  ++unstarted_;
  announce();
  return entry;
}

bool JobQueue::try_run(Lock& lock) {
  if (unstarted_ == 0) return false;
  run(*std::ranges::find(entries_, Entry::kPlanned, &Entry::state), lock);
  return true;
}

// The entry stays where it is: a deque does not move its items, and only a finished one is removed.
void JobQueue::run(Entry& entry, Lock& lock) {
  entry.state = Entry::kRunning;
  --unstarted_;
  Job& job = *entry.job;
  bool is_interrupted = false;
  JobQueue* const enclosing = std::exchange(queue_of_running_job, this);
  lock.unlock();
  try {
    job.run();
  } catch (const Interrupt& interrupt) {
    job.error = interrupt.cause;
    is_interrupted = queue_helped != this;
  } catch (const std::exception&) {
    job.error = std::current_exception();
  }
  lock.lock();
  queue_of_running_job = enclosing;
  exhausted_ |= feed_ && job.error;
  bytes_held_ += job.bytes - entry.bytes;
  last_job_bytes_ = entry.bytes = job.bytes;
  entry.state = Entry::kDone;
  announce();
  if (is_interrupted && &entry != &entries_.front()) std::rethrow_exception(job.error);
}

void JobQueue::announce() {
  ++changes_;
  changed_.notify_all();
  ask_for_help();
}

bool JobQueue::await_change(Lock& lock, std::chrono::milliseconds patience) {
  const uint64_t seen = changes_;
  const auto has_changed = [&] { return changes_ != seen; };
  spin_until(lock, has_changed);
  return changed_.wait_for(lock, patience, has_changed);
}

}  // namespace tfrio::pool
