#include "record/read_ahead.h"

namespace tfrio::record {
namespace {

constexpr size_t kLargestBlock = 8 << 20;

}  // namespace

void ReadAhead::read_to(uint64_t goal) {
  std::unique_lock lock(mutex_);
  if (!file_) return;
  const std::shared_ptr<Input> file = file_;
  const uint64_t start = frontier_;
  const uint64_t end = std::min({goal, start + kLargestBlock, *file->size()});
  if (end <= start) return;
  std::promise<Block> promise;
  pending_.push_back({start, end, promise.get_future()});
  frontier_ = end;
  lock.unlock();

  try {
    auto buffer = std::make_shared<Buffer>(kHeadroom + (end - start));
    buffer->commit(kHeadroom);
    buffer->commit(file->read(start, {buffer->end(), end - start}));
    file->confirm();
    promise.set_value({std::move(buffer), start});
  } catch (const std::exception&) {
    // The scanner will meet the same failure, and report it after the records before it.
    promise.set_value({});
  }
}

ReadAhead::Block ReadAhead::take(uint64_t offset, size_t size) {
  std::unique_lock lock(mutex_);
  while (!pending_.empty() && pending_.front().end <= offset) pending_.pop_front();
  if (pending_.empty() || pending_.front().start > offset) {
    frontier_ = std::max(frontier_, offset + size);
    return {};
  }
  std::future<Block> future = std::move(pending_.front().block);
  pending_.pop_front();
  lock.unlock();

  Block block = future.get();
  const bool holds_offset =
      block.buffer && offset - block.offset < block.buffer->size() - kHeadroom;
  return holds_offset ? block : Block{};
}

void ReadAhead::follow(std::shared_ptr<Input> file, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  file_ = std::move(file);
  frontier_ = offset;
  pending_.clear();
}

}  // namespace tfrio::record
