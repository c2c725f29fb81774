// Blocks of memory, kept for the next batch. The allocator would give them back to the kernel, and
// faulting their pages in again takes longer than decoding into them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tfrio::spare_blocks {

// The allocator reuses smaller blocks well enough by itself.
inline constexpr size_t kSmallest = 32 << 10;
inline constexpr size_t kMostKept = 64 << 20;
// With no reader, enough is kept for the next small file or the next call that parses a batch.
inline constexpr size_t kMostKeptIdle = 16 << 20;

// Each reader holds one. When the last one goes, what is beyond kMostKeptIdle is freed.
class User {
 public:
  User();
  User(const User&) = delete;
  User& operator=(const User&) = delete;
  ~User();
};

// Blocks come in eight sizes for each doubling, so that one batch's fit the next one's.
inline size_t rounded_up(size_t size) {
  const size_t step = std::bit_floor(size) / 8;
  return (size + step - 1) / step * step;
}

// Names the calling thread. Memory that another core wrote last is slow to write to.
uint32_t this_thread();

// A block of `size` bytes or up to a quarter more, to be freed as malloc's are; or an empty one.
// It prefers one that this thread filled.
std::span<uint8_t> take(size_t size);

// Keeps a block from malloc, or frees it.
void give(std::span<uint8_t> block, uint32_t filled_by = this_thread());

}  // namespace tfrio::spare_blocks
