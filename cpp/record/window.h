// A contiguous view that slides over an input. Bytes in it never move or change: a refill starts a
// new block, so whoever shares the old one can go on reading it on another thread.
#pragma once

#include <memory>

#include "base/buffer.h"
#include "record/input.h"
#include "record/read_ahead.h"

namespace tfrio::record {

class Window {
 public:
  Window(std::shared_ptr<Input> input, uint64_t offset, ReadAhead* ahead,
         void (*check_interrupt)());
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  const uint8_t* data() const { return begin_; }
  size_t size() const { return end_ - begin_; }
  uint64_t offset() const { return end_offset_ - size(); }
  const std::shared_ptr<Buffer>& block() const { return block_; }
  const std::shared_ptr<Input>& input() const { return input_; }
  bool is_stream() const { return !input_size_; }

  // The number of bytes from offset() to the end, if that is known yet.
  std::optional<uint64_t> remaining() const;

  // Why the input ended before its time, or else empty.
  const std::string& failure() const { return failure_; }

  // Extends the view to `wanted` bytes; false if the input ends first. Memory follows the bytes
  // that are there, however many are wanted.
  bool fill(uint64_t wanted) { return size() >= wanted || refill(wanted); }

  // Needs count <= size().
  void consume(size_t count) { begin_ += count; }

  // Passes over bytes without reading them. Needs a file, and size() <= count <= remaining().
  void skip(uint64_t count);

 private:
  bool refill(uint64_t wanted);
  bool take_read_ahead(size_t read_size);
  void read(size_t read_size);
  void make_room(size_t count);

  std::shared_ptr<Input> input_;
  std::optional<uint64_t> input_size_;
  ReadAhead* ahead_;
  void (*check_interrupt_)();
  uint64_t bytes_since_check_ = 0;
  bool reading_ahead_ = false;
  std::shared_ptr<Buffer> block_;
  const uint8_t* begin_ = nullptr;
  const uint8_t* end_ = nullptr;
  uint64_t end_offset_;
  size_t read_size_;
  bool ended_ = false;
  std::string failure_;
};

}  // namespace tfrio::record
