// Runs a feed's jobs on any number of threads, and hands them over in order. It starts no threads:
// the consumer works while it waits, and others join in by calling work().
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "pipeline/job.h"

namespace tfrio::pipeline {

class Pipeline {
 public:
  // Stands in for Job::decode, to do more before and after it on the same thread.
  using Decode = std::function<void(const example::Schema&, Job&)>;

  // `workers` threads will call work(), and `prefetch` finished jobs may wait for the consumer.
  Pipeline(std::shared_ptr<Feed> feed, const example::Schema& schema, size_t workers,
           size_t prefetch, Decode decode = nullptr);

  // Runs jobs until there are no more, or until stop().
  void work();

  // For the consumer: the next job. Null if none is ready within `patience`, or after stop(). It
  // must not be called again after a job that is the last or has an error.
  std::unique_ptr<Job> next(std::chrono::milliseconds patience);

  void stop();
  bool is_stopped() const { return stopped_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Entry {
    enum State { kPlanned, kRunning, kDone };
    std::unique_ptr<Job> job;
    State state;
  };

  bool try_plan(Lock& lock, std::chrono::milliseconds patience);
  bool await_turn(const Job* claim, Lock& lock, std::chrono::milliseconds patience);
  bool try_run(Lock& lock);
  void run(Entry& entry, Lock& lock);
  void announce();
  bool await_change(Lock& lock, std::chrono::milliseconds patience);

  const std::shared_ptr<Feed> feed_;
  const example::Schema& schema_;
  const size_t workers_;
  const size_t capacity_;
  const Decode decode_;

  // The mutex is never held while the feed is called, so the feed may wait for locks of its own.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_ = 0;
  std::deque<const Job*> claims_;  // Jobs yet to be planned. It is the first one's turn.
  std::deque<Entry> entries_;      // Jobs planned and not yet delivered.
  bool exhausted_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace tfrio::pipeline
