#include "crc32c/crc32c.h"

#include "base/cpu.h"
#include "crc32c/kernels.h"

namespace tfrio::crc32c {

std::vector<Kernel> supported_kernels() {
  std::vector<Kernel> kernels{kPortable};
  [[maybe_unused]] const cpu::Features has = cpu::features();
#if defined(__x86_64__)
  if (has.crc32) kernels.push_back(kSse42);
  if (has.clmul) kernels.push_back(kPclmul);
  if (has.vclmul) kernels.push_back(kAvx2);
  if (has.vclmul && has.avx512) kernels.push_back(kAvx512);
#elif defined(__aarch64__)
  if (has.crc32) kernels.push_back(kArmv8);
  if (has.clmul) kernels.push_back(kPmull);
#endif
  return kernels;
}

// Chosen as the library loads, so that a call is one indirect jump.
static const Kernel chosen = cpu::choose(supported_kernels());

uint32_t extend(uint32_t crc, Bytes data) { return chosen.extend(crc, data); }

uint32_t of_word(uint64_t word) { return chosen.of_word(word); }

std::string_view kernel_name() { return chosen.name; }

}  // namespace tfrio::crc32c
