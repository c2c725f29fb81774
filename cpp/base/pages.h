// Advice to the kernel about memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"

namespace tfrio {

// As for NumPy's own arrays.
inline constexpr size_t kWorthHugePages = 4 << 20;

// Fresh memory costs a fault for each page. The kernel is free to refuse.
inline void prefer_huge_pages([[maybe_unused]] std::span<uint8_t> memory) {
#ifdef MADV_HUGEPAGE
  // From the start of the first page, or a mapping would be split and realloc could not move it.
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  const size_t before = address % ::sysconf(_SC_PAGESIZE);
  ::madvise(reinterpret_cast<void*>(address - before), before + memory.size(), MADV_HUGEPAGE);
#endif
}

}  // namespace tfrio
