// Runs jobs on any number of threads, and hands them over in order. The consumer runs them while it
// waits, and the pool's threads help when they are free. No job ever waits for a free thread, so a
// job may use a queue of its own.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

namespace tfrio::pool {

class Pool;

struct Job {
  virtual ~Job() = default;

  // What it throws becomes `error`.
  virtual void run() = 0;

  size_t bytes = 0;  // About how much memory it holds until it is handed over.
  bool is_last = false;
  std::exception_ptr error;
};

// Thrown by a job for an error, such as Ctrl-C, that the consumer must not wait its turn to see.
struct Interrupt {
  std::exception_ptr cause;
};

// Makes jobs as there is room for them, on whichever thread is free.
class Feed {
 public:
  virtual ~Feed() = default;

  // Called by one thread at a time, until a job is the last or has an error.
  virtual std::unique_ptr<Job> plan() = 0;

  // Does the reading that need not be sequential, when so many jobs are waiting to be planned.
  virtual void read_ahead(size_t /*jobs*/) {}

  // Whether planning is at present most of the work and may block, as decompressing a stream is.
  virtual bool plans_slowly() const { return false; }
};

// Its jobs come either from a feed or from submit().
class JobQueue : public std::enable_shared_from_this<JobQueue> {
 public:
  // More threads do not lead a feed further ahead than this, unless `prefetch` asks for it.
  static constexpr size_t kMostBytesAhead = 32 << 20;

  // Call it before use_pool(). `prefetch` finished jobs may wait for the consumer.
  void draw_from(std::shared_ptr<Feed> feed, size_t prefetch);

  // Never blocks: the caller bounds what is pending.
  void submit(std::unique_ptr<Job> job);
  size_t pending();

  // Lets so many of the pool's threads help at once. The queue must be owned by a shared_ptr.
  void use_pool(std::shared_ptr<Pool> pool, size_t most_helpers);

  // For the consumer: the oldest job, once it has run. Null if that takes longer than `patience`.
  std::unique_ptr<Job> next(std::chrono::milliseconds patience);

  // Calls `call` with each number below `count`, on an empty queue. It returns only when no call is
  // running, and throws what the call with the lowest number threw.
  void for_each(size_t count, const std::function<void(size_t)>& call);

  // Lets the helpers go once their jobs end, and plans no more. next() still gives what is pending.
  void stop();
  bool is_stopped() const { return stopped_; }

  // After stop(), waits for up to `patience` until other threads have left their jobs.
  void await_helpers(std::chrono::milliseconds patience);

  // Stops, and frees the feed and the jobs on this thread, unless a helper is still at work. One
  // that has just left may hold the last reference to the queue.
  void discard();

 private:
  friend class Pool;
  friend void for_each(size_t count, const std::function<void(size_t)>& call);
  using Lock = std::unique_lock<std::mutex>;

  struct Entry {
    enum State { kPlanned, kRunning, kDone };
    std::unique_ptr<Job> job;
    State state;
    size_t bytes;
  };

  void help();
  void ask_for_help();
  bool has_room() const;
  bool can_plan() const;
  bool try_plan(Lock& lock, std::chrono::milliseconds patience);
  bool await_turn(uint64_t claim, Lock& lock, std::chrono::milliseconds patience);
  Entry& add(std::unique_ptr<Job> job);
  bool try_run(Lock& lock);
  void run(Entry& entry, Lock& lock);
  void announce();
  bool await_change(Lock& lock, std::chrono::milliseconds patience);

  std::shared_ptr<Feed> feed_;
  size_t prefetch_ = 0;

  // The mutex is never held while a feed plans or a job runs, so they may wait for other locks.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_ = 0;
  std::deque<uint64_t> claims_;  // Of threads that are about to plan. It is the first one's turn.
  uint64_t claims_made_ = 0;
  std::deque<Entry> entries_;  // Jobs that are planned and not yet handed over.
  size_t bytes_held_ = 0;
  size_t last_job_bytes_ = kMostBytesAhead;
  std::shared_ptr<Pool> pool_;
  size_t most_helpers_ = 0;
  size_t helpers_ = 0;
  size_t requests_ = 0;  // Requests for help that the pool has yet to answer.
  size_t unstarted_ = 0;
  std::exception_ptr helper_failure_;
  bool exhausted_ = false;
  std::atomic<bool> stopped_ = false;
};

// As JobQueue::for_each, from inside a job, with the helpers that the job's queue may have.
// Outside a job, the calls are made one after another.
void for_each(size_t count, const std::function<void(size_t)>& call);

// Whether this is one of the pool's threads, at work on a job.
bool is_worker();

// Whether this thread helps a queue that has been stopped, and so should give up any long task.
bool is_stopping();

}  // namespace tfrio::pool
