#include "fuzz/harness.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "crc32c/kernels.h"
#include "wire/varint_kernels.h"

namespace tfrio::fuzz {

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s.\n", claim);
  std::abort();
}

void compare_crc_kernels(Bytes input) {
  static const auto kernels = crc32c::supported_kernels();
  const uint32_t expected = crc32c::kPortable.extend(0, input);
  for (const auto& kernel : std::span(kernels).subspan(1)) {
    require(kernel.extend(0, input) == expected, "the CRC kernels agree");
  }
}

void compare_varint_kernels(Bytes input) {
  static const auto kernels = wire::supported_kernels();
  std::vector<int64_t> expected(input.size());
  const size_t count = wire::kPortable.decode(input, expected);
  const bool is_sound = count != wire::kMalformed;
  if (is_sound) expected.resize(count);
  const auto encode = [&](const wire::Kernel& kernel) {
    std::vector<uint8_t> packed(wire::encoding_room(expected.size()));
    return std::string(packed.data(), kernel.encode(expected, packed.data()));
  };
  const std::string packed = encode(wire::kPortable);
  for (const auto& kernel : std::span(kernels).subspan(1)) {
    // With room to spare, a kernel takes another path.
    for (const size_t spare : {0, 64}) {
      std::vector<int64_t> values(expected.size() + spare);
      require(kernel.decode(input, values) == count, "the varint kernels count alike");
      values.resize(expected.size());
      require(!is_sound || values == expected, "the varint kernels decode alike");
    }
    require(encode(kernel) == packed, "the varint kernels encode alike");
  }
}

}  // namespace tfrio::fuzz

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int*, char***) {
  if (const char* folder = std::getenv("TFRIO_WRITE_SEEDS")) {
    size_t number = 0;
    for (const std::string& seed : tfrio::fuzz::seeds()) {
      std::ofstream(folder + ("/seed-" + std::to_string(number++)), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const uint8_t* data,
                                                                     size_t size) {
  tfrio::fuzz::test_one({data, size});
  return 0;
}
