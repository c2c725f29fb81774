// Frames records into blocks that are worth a system call each.
#pragma once

#include "base/buffer.h"
#include "record/format.h"

namespace tfrio::record {

class BlockWriter {
 public:
  // Small enough to be still in the L2 cache when the kernel copies it.
  static constexpr size_t kBlockSize = 512 << 10;

  // Adds a record whose `size` bytes `fill` writes. It may overwrite `slack` bytes after them.
  template <typename Fill>
  void add(size_t size, size_t slack, Fill fill) {
    const size_t needed = size + kFramingSize + slack;
    if (block_.room() < needed) block_.reserve(std::max(needed, kBlockSize + kBlockSize / 2));
    uint8_t* header = block_.end();
    fill(header + kHeaderSize);
    block_.commit_to(seal(header, size));
  }

  void add(Bytes payload) {
    add(payload.size(), 0, [payload](uint8_t* out) { copy_bytes(payload, out); });
  }

  bool is_empty() const { return block_.size() == 0; }
  bool is_full() const { return block_.size() >= kBlockSize; }
  Buffer take_block() { return std::move(block_); }

 private:
  Buffer block_;
};

}  // namespace tfrio::record
