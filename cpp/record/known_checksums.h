// The checksums that a file's records had in the version that was opened. A record that still has
// its checksum is of that version, which spares a system call to ask whether the file has changed.
// A shuffle over many files would otherwise make one for nearly every record.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "record/input.h"

namespace tfrio::record {

// Any thread may use it. It holds nothing until the file has been confirmed often.
class KnownChecksums {
 public:
  // Runs a copy from a view, and returns whether it finished without waiting for the disk.
  using Guard = std::function<bool(const std::function<void()>&)>;

  // The record's checksum, or null. Checksums are learned in order, so earlier ones are known too.
  const uint32_t* find(size_t record) const {
    return record < known_.load(std::memory_order_acquire) ? &checksums_[record] : nullptr;
  }

  // Confirms the input. Once that has cost as much as learning would, it also learns checksums.
  // `offsets` are those of each record in the input, and of the end of the last.
  void confirm(Input& input, std::span<const int64_t> offsets, const Guard& guard);

 private:
  size_t copy_checksums(Bytes view, std::span<const int64_t> offsets, const Guard& guard);

  std::atomic<size_t> known_ = 0;
  std::unique_ptr<uint32_t[]> checksums_;
  std::atomic<size_t> confirmations_ = 0;
  std::mutex learning_;  // Nobody waits for it, since a forked child may inherit it locked.
};

}  // namespace tfrio::record
