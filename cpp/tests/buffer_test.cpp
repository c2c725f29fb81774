#include "base/buffer.h"

#include <doctest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace tfrio {
namespace {

constexpr size_t kLarge = spare_blocks::kSmallest;

TEST_CASE("a large buffer's memory serves the next of about its size, and no other") {
  const uint8_t* memory = Buffer(7 * kLarge).data();
  CHECK_NE(Buffer(8 * kLarge + kLarge / 2).data(), memory);
  CHECK_NE(Buffer(kLarge).data(), memory);

  Buffer next(6 * kLarge);
  CHECK_EQ(next.data(), memory);
  REQUIRE_EQ(next.room(), 7 * kLarge);
  next.commit_to(std::fill_n(next.end(), next.room(), 7));
  next.push<uint8_t>(7);
  CHECK_EQ(std::ranges::count(next.bytes(), 7), 7 * kLarge + 1);
}

TEST_CASE("the oldest spare blocks make way for new ones") {
  {
    std::vector<Buffer> many(40);
    for (Buffer& buffer : many) buffer.reserve(kLarge);
  }
  size_t bytes = 0;
  for (std::span<uint8_t> block; !(block = spare_blocks::take(kLarge)).empty();) {
    bytes += block.size();
    std::free(block.data());
  }
  CHECK_GT(bytes, 60 << 20);
  CHECK_LE(bytes, 64 << 20);
}

TEST_CASE("no two threads get the same spare block" * doctest::test_suite("threads")) {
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
