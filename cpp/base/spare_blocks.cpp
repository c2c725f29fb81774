#include "base/spare_blocks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

namespace tfrio::spare_blocks {
namespace {

// The oldest first. There is nothing to destroy, since buffers may be freed during exit.
constinit std::array<std::span<uint8_t>, 256> blocks;
constinit std::atomic<size_t> users = 0;
constinit size_t count = 0;
constinit size_t bytes_kept = 0;

// Nobody waits for this: whoever finds it set uses the allocator. So a fork cannot cause a hang;
// at worst the child does without spare blocks.
constinit std::atomic_flag in_use;

std::span<uint8_t> remove(size_t index) {
  const std::span<uint8_t> block = blocks[index];
  std::copy(blocks.begin() + index + 1, blocks.begin() + count, blocks.begin() + index);
  --count;
  bytes_kept -= block.size();
  return block;
}

}  // namespace

User::User() { ++users; }

User::~User() {
  if (--users > 0 || in_use.test_and_set(std::memory_order_acquire)) return;
  while (bytes_kept > kMostKeptIdle) std::free(remove(0).data());
  in_use.clear(std::memory_order_release);
}

std::span<uint8_t> take(size_t size) {
  if (in_use.test_and_set(std::memory_order_acquire)) return {};
  std::span<uint8_t> block;
  for (size_t i = count; i-- > 0 && block.empty();) {
    if (blocks[i].size() >= size && blocks[i].size() - size <= size / 4) block = remove(i);
  }
  in_use.clear(std::memory_order_release);
  return block;
}

void give(std::span<uint8_t> block) {
  const size_t most = users > 0 ? kMostKept : kMostKeptIdle;
  const bool is_wanted = block.size() >= kSmallest && block.size() <= most;
  if (!is_wanted || in_use.test_and_set(std::memory_order_acquire)) return std::free(block.data());
  while (count == blocks.size() || bytes_kept + block.size() > most) std::free(remove(0).data());
  blocks[count++] = block;
  bytes_kept += block.size();
  in_use.clear(std::memory_order_release);
}

}  // namespace tfrio::spare_blocks
