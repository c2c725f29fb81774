#include "record/window.h"

#include "record/format.h"

namespace tfrio::record {
namespace {

// A block stays in the L2 cache while it is checked and decoded.
constexpr size_t kBlockSize = 128 << 10;
// After a skip the next record is likely to be large too, and then only its header is wanted.
constexpr size_t kReadSizeAfterSkip = 256;
// Short reads from a stream share a block until less than this is free.
constexpr size_t kSmallestStreamRead = 4 << 10;
constexpr uint64_t kBytesBetweenInterruptChecks = 16 << 20;

}  // namespace

Window::Window(std::shared_ptr<Input> input, uint64_t offset, ReadAhead* ahead,
               void (*check_interrupt)())
    : input_(std::move(input)),
      input_size_(input_->size()),
      ahead_(input_size_ ? ahead : nullptr),
      check_interrupt_(check_interrupt),
      end_offset_(offset),
      read_size_(kBlockSize) {}

Window::~Window() {
  if (reading_ahead_) ahead_->follow(nullptr, 0);
}

std::optional<uint64_t> Window::remaining() const {
  if (ended_) return size();
  if (is_stream()) return std::nullopt;
  return *input_size_ - std::min(offset(), *input_size_);
}

void Window::skip(uint64_t count) {
  end_offset_ = offset() + count;
  begin_ = end_;
  read_size_ = kReadSizeAfterSkip;
  if (std::exchange(reading_ahead_, false)) ahead_->follow(nullptr, 0);
}

bool Window::refill(uint64_t wanted) {
  while (size() < wanted) {
    const std::optional<uint64_t> left = remaining();
    if (left && *left < wanted) return false;
    // A stream's buffer at most doubles, since `wanted` is only a claim until the bytes arrive.
    const uint64_t missing = wanted - size();
    const size_t read_size =
        left ? std::min(std::max<uint64_t>(missing, read_size_), *left - size())
             : std::max<uint64_t>(std::min<uint64_t>(missing, size()), read_size_);
    // Even the shortest read may wait for a disk, so it counts as a whole block.
    bytes_since_check_ += std::max(read_size, kBlockSize);
    if (check_interrupt_ && bytes_since_check_ >= kBytesBetweenInterruptChecks) {
      bytes_since_check_ = 0;
      check_interrupt_();
    }
    if (!take_read_ahead(read_size)) read(read_size);
    read_size_ = std::min(read_size_ * 2, kBlockSize);
  }
  return true;
}

bool Window::take_read_ahead(size_t read_size) {
  if (!ahead_ || read_size_ < kBlockSize) return false;
  if (!std::exchange(reading_ahead_, true)) ahead_->follow(input_, end_offset_);
  ReadAhead::Block next = ahead_->take(end_offset_, read_size);
  if (!next.buffer) return false;

  const size_t front = ReadAhead::kHeadroom + (end_offset_ - next.offset);
  const Bytes fresh = next.buffer->bytes().subspan(front);
  if (size() <= front) {
    uint8_t* start = next.buffer->data() + front - size();
    copy_bytes({begin_, size()}, start);
    begin_ = start;
    block_ = std::move(next.buffer);
  } else {
    if (block_->room() < fresh.size()) make_room(std::max(fresh.size(), read_size));
    block_->append(fresh);
  }
  end_ = block_->end();
  end_offset_ += fresh.size();
  return true;
}

void Window::read(size_t read_size) {
  if (!block_ || block_->room() < (is_stream() ? kSmallestStreamRead : read_size)) {
    make_room(read_size);
  }
  size_t count = 0;
  try {
    const size_t got =
        input_->read(end_offset_, {block_->end(), std::min(read_size, block_->room())});
    input_->confirm();
    count = got;
    if (count == 0 && !is_stream()) failure_ = kFileShrank;
  } catch (const InputDamage& damage) {
    failure_ = damage.what();
  }
  ended_ = count == 0;
  block_->commit(count);
  end_ = block_->end();
  end_offset_ += count;
}

void Window::make_room(size_t count) {
  auto fresh = std::make_shared<Buffer>(size() + count);
  fresh->append({begin_, size()});
  block_ = std::move(fresh);
  begin_ = block_->data();
  end_ = block_->end();
}

}  // namespace tfrio::record
