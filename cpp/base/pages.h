// Advice to the kernel about memory.
#pragma once

#ifdef __linux__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <cstddef>
#include <cstdint>

namespace tfrio {

// NumPy asks for huge pages from this size on, too.
inline constexpr size_t kWorthHugePages = 4 << 20;

// For a block from malloc, which costs a fault for each fresh page. The kernel is free to refuse.
inline void prefer_huge_pages([[maybe_unused]] void* block) {
#ifdef __linux__
  // Every page of the block, or its mapping would be split and realloc would have to copy it.
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t before = address % ::sysconf(_SC_PAGESIZE);
  const size_t size = before + ::malloc_usable_size(block);
  ::madvise(reinterpret_cast<void*>(address - before), size, MADV_HUGEPAGE);
#endif
}

}  // namespace tfrio
