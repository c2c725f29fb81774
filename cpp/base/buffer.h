// Growable memory that NumPy can take over without a copy. It is never initialised, so what lies
// past end() may be an earlier buffer's data.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#include "base/bytes.h"
#include "base/pages.h"
#include "base/spare_blocks.h"

namespace tfrio {

class Buffer {
 public:
  // AddressSanitizer could not see an overrun into spare bytes, or a use of a freed block that was
  // kept. So under it a buffer allocates just what it needs, and really frees it.
#ifdef TFRIO_ASAN
  static constexpr bool kAllocatesExactly = true;
#else
  static constexpr bool kAllocatesExactly = false;
#endif

  Buffer() = default;
  explicit Buffer(size_t capacity) { reserve(capacity); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { free_block(); }

  // An empty buffer in someone else's memory. If it has to grow, it moves out.
  static Buffer over(std::span<uint8_t> memory) {
    Buffer buffer;
    buffer.begin_ = buffer.end_ = memory.data();
    buffer.limit_ = memory.data() + memory.size();
    buffer.owned_ = false;
    return buffer;
  }

  uint8_t* data() const { return begin_; }
  uint8_t* end() const { return end_; }
  size_t size() const { return end_ - begin_; }
  size_t room() const { return limit_ - end_; }
  Bytes bytes() const { return {begin_, size()}; }

  template <typename T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(begin_), size() / sizeof(T)};
  }

  // Makes room for at least `extra` bytes at end(), which it returns. They count once committed.
  uint8_t* reserve(size_t extra) {
    if (extra > room()) [[unlikely]]
      grow(extra);
    return end_;
  }
  void commit(size_t count) { end_ += count; }
  void commit_to(uint8_t* new_end) { end_ = new_end; }
  void clear() { end_ = begin_; }

  void append(Bytes bytes) { end_ = copy_bytes(bytes, reserve(bytes.size())); }

  // The buffer must hold only values of this type, so that it is aligned for one more.
  template <typename T>
  void push(T value) {
    emplace<T>(value);
  }
  template <typename T, typename... Fields>
  void emplace(Fields... fields) {
    uint8_t* at = reserve(sizeof(T));
    end_ = at + sizeof(T);
    new (at) T{fields...};
  }

  void shrink_to_fit() {
    if (owned_ && size() > 0) reallocate(size());
  }

 private:
  // A buffer starts out on a cache line, since a vector store that straddles two is slower.
  static constexpr size_t kAlignment = kAllocatesExactly ? 1 : 64;
  static constexpr size_t kMostPadding = kAlignment - 1;

  static bool is_worth_reusing(size_t size) {
    return !kAllocatesExactly && size >= spare_blocks::kSmallest;
  }

  [[gnu::noinline]] void grow(size_t extra) {
    if (extra > PTRDIFF_MAX - size()) throw std::bad_alloc();
    reallocate(size() + std::max(extra, size()));
  }

  std::span<uint8_t> block() const {
    if (!owned_ || !begin_) return {};
    return {begin_ - padding_, limit_ - begin_ + kMostPadding};
  }

  void free_block() {
    is_worth_reusing(block().size()) ? spare_blocks::give(block(), filled_by_)
                                     : std::free(block().data());
  }

  static std::span<uint8_t> allocate_or_resize(uint8_t* old, size_t size) {
    if (!old && is_worth_reusing(size)) {
      if (const std::span<uint8_t> spare = spare_blocks::take(size); !spare.empty()) return spare;
      size = spare_blocks::rounded_up(size);
    }
    auto* block = static_cast<uint8_t*>(std::realloc(old, size));
    if (!block) throw std::bad_alloc();
    if (size >= kWorthHugePages) prefer_huge_pages(block);
    return {block, size};
  }

  void reallocate(size_t capacity) {
    // realloc moves a huge block without copying it. A smaller one is copied, and stays for reuse.
    const bool resizes = size() >= kWorthHugePages && owned_;
    const size_t used = size();
    const std::span<uint8_t> fresh =
        allocate_or_resize(resizes ? block().data() : nullptr, capacity + kMostPadding);
    const uint8_t padding =
        resizes ? padding_ : -reinterpret_cast<uintptr_t>(fresh.data()) % kAlignment;
    if (!resizes) {
      copy_bytes(bytes(), fresh.data() + padding);
      free_block();
    }
    begin_ = fresh.data() + padding;
    end_ = begin_ + used;
    limit_ = begin_ + (fresh.size() - kMostPadding);
    padding_ = padding;
    if (is_worth_reusing(fresh.size())) filled_by_ = spare_blocks::this_thread();
    owned_ = true;
  }

  void swap(Buffer& other) noexcept {
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
    std::swap(padding_, other.padding_);
    std::swap(filled_by_, other.filled_by_);
    std::swap(owned_, other.owned_);
  }

  uint8_t* begin_ = nullptr;
  uint8_t* end_ = nullptr;
  uint8_t* limit_ = nullptr;
  uint32_t filled_by_ = 0;
  uint8_t padding_ = 0;  // Between the start of the allocation and begin_.
  bool owned_ = true;
};

}  // namespace tfrio
