// Views of bytes, and the little-endian loads and stores that both formats are made of.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace tfrio {

static_assert(std::endian::native == std::endian::little, "tfrio needs a little-endian CPU");

using Bytes = std::span<const uint8_t>;

template <typename T>
inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
inline void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Returns the end of the copy. Unlike memcpy, it takes the null pointer of an empty view.
inline uint8_t* copy_bytes(Bytes from, uint8_t* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
  return to + from.size();
}

// The same, and quicker for a few bytes, which it copies as two words that may overlap.
inline uint8_t* copy_short(Bytes from, uint8_t* to) {
  if (from.size() < 4 || from.size() > 16) return copy_bytes(from, to);
  const auto copy_ends = [&]<typename Word>(Word) {
    const size_t last = from.size() - sizeof(Word);
    store(to, load<Word>(from.data()));
    store(to + last, load<Word>(from.data() + last));
  };
  from.size() < 8 ? copy_ends(uint32_t{}) : copy_ends(uint64_t{});
  return to + from.size();
}

// Asks for the cache line 2 KiB on, which need not exist. A batch outgrows the L2 cache,
// and the CPU's own prefetcher starts afresh on every page.
inline void prefetch_ahead(const void* at) {
  constexpr uintptr_t kDistance = 2048;
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + kDistance));
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace tfrio
