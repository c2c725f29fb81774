#include "base/spare_blocks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

namespace tfrio::spare_blocks {
namespace {

struct Spare {
  std::span<uint8_t> block;
  uint32_t filled_by = 0;
};

// The oldest first. There is nothing to destroy, since buffers may be freed during exit.
constinit std::array<Spare, 256> blocks;
constinit std::atomic<size_t> users = 0;
constinit size_t count = 0;
constinit size_t bytes_kept = 0;

constinit std::atomic<uint32_t> threads_seen = 0;
constinit std::atomic_flag in_use;

// Nobody waits for long: whoever fails uses the allocator. So a fork cannot cause a hang; at worst
// the child does without spare blocks.
bool try_lock() {
  for (int tries = 0; tries < 2000; ++tries) {
    if (!in_use.test(std::memory_order_relaxed) &&
        !in_use.test_and_set(std::memory_order_acquire)) {
      return true;
    }
  }
  return false;
}

std::span<uint8_t> remove(size_t index) {
  const std::span<uint8_t> block = blocks[index].block;
  std::copy(blocks.begin() + index + 1, blocks.begin() + count, blocks.begin() + index);
  --count;
  bytes_kept -= block.size();
  return block;
}

}  // namespace

User::User() { ++users; }

User::~User() {
  if (--users > 0 || !try_lock()) return;
  while (bytes_kept > kMostKeptIdle) std::free(remove(0).data());
  in_use.clear(std::memory_order_release);
}

uint32_t this_thread() {
  thread_local const uint32_t number = ++threads_seen;
  return number;
}

std::span<uint8_t> take(size_t size) {
  const uint32_t thread = this_thread();
  if (!try_lock()) return {};
  size_t best = count;
  for (size_t i = count; i-- > 0;) {
    const auto& [block, filled_by] = blocks[i];
    if (block.size() < size || block.size() - size > size / 4) continue;
    if (best == count || filled_by == thread) best = i;
    if (filled_by == thread) break;
  }
  const std::span<uint8_t> block = best < count ? remove(best) : std::span<uint8_t>();
  in_use.clear(std::memory_order_release);
  return block;
}

void give(std::span<uint8_t> block, uint32_t filled_by) {
  const size_t most = users > 0 ? kMostKept : kMostKeptIdle;
  const bool is_wanted = block.size() >= kSmallest && block.size() <= most;
  if (!is_wanted || !try_lock()) return std::free(block.data());
  while (count == blocks.size() || bytes_kept + block.size() > most) std::free(remove(0).data());
  blocks[count++] = {block, filled_by};
  bytes_kept += block.size();
  in_use.clear(std::memory_order_release);
}

}  // namespace tfrio::spare_blocks
