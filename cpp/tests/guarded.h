// Memory between two pages that cannot be touched, so that any access outside it is a crash. This
// also catches the vector loads that AddressSanitizer does not see, and works under emulation.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <span>

namespace tfrio::test {

template <typename T>
class Guarded {
 public:
  explicit Guarded(size_t count)
      : page_(sysconf(_SC_PAGESIZE)), size_((count * sizeof(T) / page_ + 1) * page_) {
    void* pages = mmap(nullptr, size_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    start_ = static_cast<char*>(pages) + page_;
    if (mprotect(start_, size_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(start_ - page_, size_ + 2 * page_); }

  std::span<T> all() { return {reinterpret_cast<T*>(start_), size_ / sizeof(T)}; }

  // A copy of `values`, `offset` values after the first guard.
  std::span<T> after_guard(std::span<const T> values, size_t offset = 0) {
    return fill(all().subspan(offset, values.size()), values);
  }

  // A copy of `values` that ends at the second guard.
  std::span<T> before_guard(std::span<const T> values) {
    return fill(all().last(values.size()), values);
  }

 private:
  static std::span<T> fill(std::span<T> place, std::span<const T> values) {
    std::copy(values.begin(), values.end(), place.begin());
    return place;
  }

  size_t page_;
  size_t size_;
  char* start_;
};

}  // namespace tfrio::test
