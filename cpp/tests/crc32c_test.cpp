#include "crc32c/crc32c.h"

#include <doctest.h>

#include <numeric>
#include <random>
#include <vector>

#include "crc32c/kernels.h"
#include "tests/guarded.h"

namespace tfrio::crc32c {
namespace {

std::vector<uint8_t> noise(size_t size) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

TEST_CASE("every CRC kernel gives the values of RFC 3720") {
  std::vector<uint8_t> rising(32);
  std::iota(rising.begin(), rising.end(), 0);
  const std::vector<uint8_t> falling(rising.rbegin(), rising.rend());
  const uint8_t read_command[48] = {0x01, 0xc0, 0,    0,    0,    0, 0, 0, 0,    0, 0, 0, 0,   0,
                                    0,    0,    0x14, 0,    0,    0, 0, 0, 0x04, 0, 0, 0, 0,   0x14,
                                    0,    0,    0,    0x18, 0x28, 0, 0, 0, 0,    0, 0, 0, 0x02};
  for (const Kernel& kernel : supported_kernels()) {
    INFO(kernel.name);
    CHECK_EQ(kernel.extend(0, std::vector<uint8_t>(32, 0x00)), 0x8a9136aa);
    CHECK_EQ(kernel.extend(0, std::vector<uint8_t>(32, 0xff)), 0x62a8ab43);
    CHECK_EQ(kernel.extend(0, rising), 0x46dd794e);
    CHECK_EQ(kernel.extend(0, falling), 0x113fdb5c);
    CHECK_EQ(kernel.extend(0, Bytes(read_command)), 0xd9963a56);
  }
}

TEST_CASE("every CRC kernel equals the portable one at all lengths to 4 KiB and all alignments") {
  constexpr size_t kMaxSize = 4096, kAlignments = 64;
  constexpr uint32_t kEarlier = 0x9e3779b9;
  const std::vector<uint8_t> bytes = noise(kMaxSize);
  const std::vector<Kernel> kernels = supported_kernels();
  test::Guarded<uint8_t> memory(kMaxSize + kAlignments);
  for (size_t size = 0; size <= kMaxSize; ++size) {
    const Bytes data = Bytes(bytes).first(size);
    const uint32_t expected = kPortable.extend(kEarlier, data);
    for (const Kernel& kernel : kernels) {
      INFO(kernel.name, " on ", size, " bytes");
      REQUIRE_EQ(kernel.extend(kEarlier, memory.before_guard(data)), expected);
      for (size_t offset = 0; offset < kAlignments; ++offset) {
        REQUIRE_EQ(kernel.extend(kEarlier, memory.after_guard(data, offset)), expected);
      }
    }
  }
}

TEST_CASE("every CRC kernel equals the portable one on blocks of every size, and on several") {
  constexpr size_t kStep = 131;  // Less than any kernel's round, so no count of rounds is missed.
  const std::vector<uint8_t> bytes = noise(100'000);
  const std::vector<Kernel> kernels = supported_kernels();
  uint32_t expected = 0;
  for (size_t size = kStep; size <= bytes.size(); size += kStep) {
    expected = kPortable.extend(expected, Bytes(bytes).subspan(size - kStep, kStep));
    for (const Kernel& kernel : kernels) {
      INFO(kernel.name, " on ", size, " bytes");
      REQUIRE_EQ(kernel.extend(0, Bytes(bytes).first(size)), expected);
    }
  }
}

TEST_CASE("the CRC of a word is that of its bytes") {
  const std::vector<uint8_t> bytes = noise(8);
  for (const Kernel& kernel : supported_kernels()) {
    INFO(kernel.name);
    CHECK_EQ(kernel.of_word(load<uint64_t>(bytes.data())), of(bytes));
  }
}

TEST_CASE("an empty record's checksums are those that TensorFlow writes") {
  CHECK_EQ(mask(of_word(0)), 0x07980329);
  CHECK_EQ(mask(of({})), 0xa282ead8);
}

}  // namespace
}  // namespace tfrio::crc32c
