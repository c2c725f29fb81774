#pragma once

#include <thread>
#include <vector>

#include "pool/pool.h"

namespace tfrio::pool {

// A pool of `count` threads, which help `queue` for as long as this lives.
class Workers {
 public:
  Workers(std::shared_ptr<JobQueue> queue, size_t count) : queue_(std::move(queue)) {
    while (threads_.size() < count) threads_.emplace_back([this] { pool_->work(); });
    queue_->use_pool(pool_, count);
  }
  ~Workers() {
    queue_->stop();
    pool_->dismiss();
    for (std::thread& thread : threads_) thread.join();
  }

  const std::shared_ptr<Pool>& pool() const { return pool_; }

 private:
  std::shared_ptr<JobQueue> queue_;
  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>();
  std::vector<std::thread> threads_;
};

}  // namespace tfrio::pool
