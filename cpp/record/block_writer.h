// Frames records into blocks that are worth a system call each.
#pragma once

#include "base/buffer.h"
#include "record/format.h"

namespace tfrio::record {

class BlockWriter {
 public:
  // Smaller blocks would stay in the L2 cache, but each costs a call and may wake a thread.
  static constexpr size_t kBlockSize = 1 << 20;

  // Adds a record whose `size` bytes `fill` writes. It may overwrite `slack` bytes after them.
  template <typename Fill>
  void add(size_t size, size_t slack, Fill fill) {
    const size_t needed = size + kFramingSize + slack;
    if (block_.room() < needed) block_.reserve(std::max(needed, kBlockSize + kBlockSize / 4));
    uint8_t* header = block_.end();
    // Another thread may have written this memory out, and its core must first give the lines up.
    for (size_t i = 0; i < std::min(size + kFramingSize, kAhead); i += 64) {
      prefetch_to_write(reinterpret_cast<uintptr_t>(header) + kAhead + i);
    }
    fill(header + kHeaderSize);
    block_.commit_to(seal(header, size));
  }

  void add(Bytes payload) {
    add(payload.size(), 0, [payload](uint8_t* out) { copy_bytes(payload, out); });
  }

  Bytes bytes() const { return block_.bytes(); }
  size_t size() const { return block_.size(); }
  Buffer take_block() { return std::move(block_); }

 private:
  static constexpr size_t kAhead = 4096;

  static void prefetch_to_write(uintptr_t address) {
#ifdef __x86_64__
    // Without a flag for it, the builtin only asks to read. CPUs that lack this one ignore it.
    asm("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(reinterpret_cast<void*>(address), 1);
#endif
  }

  Buffer block_;
};

}  // namespace tfrio::record
