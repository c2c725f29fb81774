// The one pool: runs jobs on any number of threads, and hands them over in order. It starts no
// threads. The consumer works while it waits, and others join in by calling work().
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>

namespace tfrio::pool {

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
class Pool {
 public:
  // More threads do not lead a feed further ahead than this, unless `prefetch` asks for it.
  static constexpr size_t kMostBytesAhead = 32 << 20;

  // Call it before any thread works. `prefetch` finished jobs may wait for the consumer.
  void draw_from(std::shared_ptr<Feed> feed, size_t prefetch);

  // Never blocks: the caller bounds what is pending.
  void submit(std::unique_ptr<Job> job);
  size_t pending();

  // Runs jobs until stop(), or until the feed has no more.
  void work();

  // For the consumer: the oldest job, once it has run. Null if that takes longer than `patience`.
  std::unique_ptr<Job> next(std::chrono::milliseconds patience);

  // Lets the workers go once their jobs end, and plans no more. next() still gives what is pending.
  void stop();
  bool is_stopped() const { return stopped_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Entry {
    enum State { kPlanned, kRunning, kDone };
    std::unique_ptr<Job> job;
    State state;
    size_t bytes;
  };

  bool has_room() const;
  bool try_plan(Lock& lock, std::chrono::milliseconds patience);
  bool await_turn(uint64_t claim, Lock& lock, std::chrono::milliseconds patience);
  Entry& add(std::unique_ptr<Job> job);
  bool try_run(Lock& lock);
  void run(Entry& entry, Lock& lock);
  void announce();
  bool await_change(Lock& lock, std::chrono::milliseconds patience);

  std::shared_ptr<Feed> feed_;
  size_t prefetch_ = 0;

  // The mutex is never held while a feed or a job is called, so they may wait for other locks.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_ = 0;
  std::deque<uint64_t> claims_;  // Of threads that are about to plan. It is the first one's turn.
  uint64_t claims_made_ = 0;
  std::deque<Entry> entries_;  // Jobs that are planned and not yet handed over.
  size_t bytes_held_ = 0;
  size_t last_job_bytes_ = kMostBytesAhead;
  size_t workers_ = 0;
  bool exhausted_ = false;
  std::atomic<bool> stopped_ = false;
};

bool is_worker();

// Whether this thread works for a pool that has been stopped, and so should give up any long task.
bool is_stopping();

}  // namespace tfrio::pool
