#include "base/buffer.h"

#include <doctest.h>

#include <atomic>
#include <thread>
#include <vector>

#ifdef TFRIO_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace tfrio {
namespace {

constexpr size_t kLarge = 2 << 20;

TEST_CASE("a large buffer's memory serves the next of about its size, and no other" *
          doctest::skip(Buffer::kAllocatesExactly)) {
  const spare_blocks::User user;
  const uint8_t* memory = Buffer(7 * kLarge - 63).data();
  CHECK_NE(Buffer(8 * kLarge + kLarge / 2).data(), memory);
  CHECK_NE(Buffer(kLarge).data(), memory);

  Buffer next(6 * kLarge);
  CHECK_EQ(next.data(), memory);
  REQUIRE_EQ(next.room(), 7 * kLarge - 63);
  next.commit_to(std::fill_n(next.end(), next.room(), 7));
  next.push<uint8_t>(7);
  CHECK_EQ(std::ranges::count(next.bytes(), 7), 7 * kLarge - 62);
}

TEST_CASE("a thread gets back the block that it filled, and another's only if it has none") {
  const spare_blocks::User user;
  constexpr size_t kSize = 5 * spare_blocks::kSmallest + 1;
  auto* own = static_cast<uint8_t*>(std::malloc(kSize));
  auto* other = static_cast<uint8_t*>(std::malloc(kSize));
  spare_blocks::give({own, kSize});
  spare_blocks::give({other, kSize}, spare_blocks::this_thread() + 1);
  CHECK_UNARY(spare_blocks::take(kSize).data() == own);
  CHECK_UNARY(spare_blocks::take(kSize).data() == other);
  std::free(own);
  std::free(other);
}

void give_many_blocks() {
  for (int i = 0; i < 40; ++i) {
    spare_blocks::give({static_cast<uint8_t*>(std::malloc(kLarge)), kLarge});
  }
}

size_t take_all_bytes() {
  size_t bytes = 0;
  for (std::span<uint8_t> block; !(block = spare_blocks::take(kLarge)).empty();) {
    bytes += block.size();
    std::free(block.data());
  }
  return bytes;
}

TEST_CASE("the oldest spare blocks make way for new ones, and most go with the last user") {
  {
    const spare_blocks::User user;
    give_many_blocks();
    CHECK_EQ(take_all_bytes(), 64 << 20);
    give_many_blocks();
  }
  CHECK_EQ(take_all_bytes(), 16 << 20);
  give_many_blocks();
  CHECK_EQ(take_all_bytes(), 16 << 20);
}

#ifdef TFRIO_ASAN
TEST_CASE("AddressSanitizer guards the end of a large buffer, and its memory once freed") {
  const uint8_t* freed = Buffer(kLarge + 100).data();
  CHECK(__asan_address_is_poisoned(freed));
  const Buffer next(kLarge);
  CHECK(__asan_address_is_poisoned(next.data() + kLarge));
}
#endif

TEST_CASE("no two threads get the same spare block" * doctest::test_suite("threads")) {
  const spare_blocks::User user;
  std::atomic<int> changed = 0;
  const auto use_buffers = [&](uint8_t mark) {
    for (int i = 0; i < 300; ++i) {
      Buffer buffer(kLarge);
      buffer.push(mark);
      std::this_thread::yield();
      changed += buffer.data()[0] != mark;
    }
  };
  std::vector<std::thread> threads;
  for (uint8_t mark = 0; mark < 4; ++mark) threads.emplace_back(use_buffers, mark);
  for (std::thread& thread : threads) thread.join();
  CHECK_EQ(changed.load(), 0);
}

}  // namespace
}  // namespace tfrio
