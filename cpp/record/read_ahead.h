// Lets other threads read a file ahead of its scanner. Finding records is sequential, but copying
// their bytes out of the kernel, which costs far more, need not be.
#pragma once

#include <deque>
#include <future>
#include <memory>
#include <mutex>

#include "base/buffer.h"
#include "record/format.h"
#include "record/input.h"

namespace tfrio::record {

class ReadAhead {
 public:
  // The free bytes at the start of a block, for the first part of a record that ends in it.
  static constexpr size_t kHeadroom = kLargePayload;

  struct Block {
    std::shared_ptr<Buffer> buffer;  // Null if nothing was read.
    uint64_t offset = 0;             // In the file, of the byte after the headroom.
  };

  // For any thread: reads from where reading has got to up to `goal`, if there is a file to read.
  void read_to(uint64_t goal);

  // For the scanner: the block that holds `offset`, waiting for it if it is being read. If there
  // is none, the scanner is to read `size` bytes itself, and reading ahead goes on after them.
  Block take(uint64_t offset, size_t size);

  // For the scanner: drops all blocks, and names the file to read ahead in, if any.
  void follow(std::shared_ptr<Input> file, uint64_t offset);

 private:
  struct Pending {
    uint64_t start;
    uint64_t end;
    std::future<Block> block;
  };

  std::mutex mutex_;
  std::shared_ptr<Input> file_;
  uint64_t frontier_ = 0;
  std::deque<Pending> pending_;
};

}  // namespace tfrio::record
