// The one pool: threads that help whichever queues ask. It starts none. A thread joins it by
// calling work().
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "pool/job_queue.h"

namespace tfrio::pool {

class Pool {
 public:
  // Helps queues, in the order in which they asked, until dismiss().
  void work();

  // Lets each thread go once it has left the queue that it is helping.
  void dismiss();

 private:
  friend class JobQueue;

  // Asks for one thread. A queue calls this with its mutex held.
  void request_help(std::weak_ptr<JobQueue> queue);
  size_t request_count() const { return request_count_; }
  bool has_requests() const { return request_count_ > 0; }
  bool await_request(std::weak_ptr<JobQueue>& queue);

  std::mutex mutex_;
  std::condition_variable requested_;
  std::deque<std::weak_ptr<JobQueue>> requests_;
  std::atomic<size_t> request_count_ = 0;
  size_t spinning_ = 0;
  bool is_dismissed_ = false;
};

}  // namespace tfrio::pool
