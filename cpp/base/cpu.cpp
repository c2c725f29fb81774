#include "base/cpu.h"

#include <cstdlib>
#include <string>

#if defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace tfrio::cpu {

Features features() {
  Features has;
#if defined(__x86_64__)
  __builtin_cpu_init();
  has.crc32 = __builtin_cpu_supports("sse4.2");
  has.clmul = has.crc32 && __builtin_cpu_supports("pclmul");
  has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
             __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
  has.vclmul = has.clmul && has.avx2 && __builtin_cpu_supports("vpclmulqdq");
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
               __builtin_cpu_supports("avx512vbmi2");
#ifdef __APPLE__
  // Before 12.2, macOS can lose the mask registers when it delivers a signal.
  has.avx512 = false;
#endif
#elif defined(__aarch64__) && defined(__linux__)
  const unsigned long capabilities = getauxval(AT_HWCAP);
  has.crc32 = capabilities & HWCAP_CRC32;
  has.clmul = has.crc32 && (capabilities & HWCAP_PMULL);
#elif defined(__aarch64__) && defined(__APPLE__)
  // Every Apple CPU has both, and the compiler takes that for granted too.
  has.crc32 = has.clmul = true;
#endif
  return has;
}

bool is_requested(std::string_view name) {
  const char* requested = std::getenv("TFRIO_KERNELS");
  const auto between_commas = [](std::string_view text) { return ',' + std::string(text) + ','; };
  return requested && between_commas(requested).find(between_commas(name)) != std::string::npos;
}

}  // namespace tfrio::cpu
