#include "pool/pool.h"

#include "pool/spin.h"

namespace tfrio::pool {

void Pool::work() {
  for (std::weak_ptr<JobQueue> request; await_request(request);) {
    if (const std::shared_ptr<JobQueue> queue = request.lock()) queue->help();
  }
}

void Pool::dismiss() {
  const std::lock_guard lock(mutex_);
  is_dismissed_ = true;
  requested_.notify_all();
}

void Pool::request_help(std::weak_ptr<JobQueue> queue) {
  const std::lock_guard lock(mutex_);
  requests_.push_back(std::move(queue));
  if (++request_count_ > spinning_) requested_.notify_one();
}

bool Pool::await_request(std::weak_ptr<JobQueue>& queue) {
  std::unique_lock lock(mutex_);
  if (!has_requests() && !is_dismissed_) {
    ++spinning_;
    spin_until(lock, [this] { return has_requests(); });
    --spinning_;
  }
  requested_.wait(lock, [this] { return has_requests() || is_dismissed_; });
  if (is_dismissed_) return false;
  queue = std::move(requests_.front());
  requests_.pop_front();
  --request_count_;
  return true;
}

}  // namespace tfrio::pool
