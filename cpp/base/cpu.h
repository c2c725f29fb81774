// Choosing, at run time, among kernels that do one job with different instructions.
#pragma once

#include <string_view>
#include <vector>

// The functions and templates defined between these two may use the named instructions. Include
// headers before the region: an inline function compiled inside it could be the copy that the
// linker keeps for everyone.
#define TFRIO_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define TFRIO_BEGIN_TARGET(features) \
  TFRIO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TFRIO_END_TARGET TFRIO_PRAGMA(clang attribute pop)
#else
#define TFRIO_BEGIN_TARGET(features) \
  TFRIO_PRAGMA(GCC push_options) TFRIO_PRAGMA(GCC target(features))
#define TFRIO_END_TARGET TFRIO_PRAGMA(GCC pop_options)
#endif

namespace tfrio::cpu {

// What this CPU runs. On x86-64 each level includes those that it builds on.
struct Features {
  bool crc32 = false;   // SSE4.2, or ARMv8's CRC32
  bool clmul = false;   // PCLMULQDQ, or ARMv8's PMULL
  bool vclmul = false;  // VPCLMULQDQ, with AVX2
  bool avx2 = false;    // with BMI1, BMI2 and POPCNT
  bool avx512 = false;  // F, BW, CD, VL, VBMI and VBMI2
};

Features features();

// Whether TFRIO_KERNELS, a list with commas between, holds `name`.
bool is_requested(std::string_view name);

// The fastest kernel that is asked for by name, else the fastest. `kernels` go from slow to fast.
template <typename Kernel>
Kernel choose(const std::vector<Kernel>& kernels) {
  for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
    if (is_requested(kernel->name)) return *kernel;
  }
  return kernels.back();
}

}  // namespace tfrio::cpu
