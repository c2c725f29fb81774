#pragma once

#include <chrono>
#include <mutex>
#include <thread>

namespace tfrio::pool {

// Polls for a moment, unlocked. Most waits are shorter than going to sleep and being woken.
template <typename Condition>
void spin_until(std::unique_lock<std::mutex>& lock, Condition is_met) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kSpinTime{100};
  lock.unlock();
  for (const auto until = Clock::now() + kSpinTime; !is_met() && Clock::now() < until;) {
    std::this_thread::yield();
  }
  lock.lock();
}

}  // namespace tfrio::pool
