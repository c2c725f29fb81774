// Numbers a schema's keys, and finds them again in a few cycles whatever order they come in.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace tfrio::example {

class KeyTable {
 public:
  // The number of any key that is not in the table. Those that are count from 1.
  static constexpr uint32_t kUnknown = 0;

  // A key that is given several times gets one number.
  explicit KeyTable(std::vector<std::string> keys = {});

  // One more than the largest number.
  size_t size() const { return keys_.size(); }

  // `readable` is the number of bytes that may be read from the start of `key`.
  uint32_t find(Bytes key, size_t readable) const {
    const Words words = words_of(key, readable);
    for (size_t i = hash(key, words) >> shift_;; ++i) {
      const Slot& slot = slots_[i];
      const bool matches = ((slot.words.first ^ words.first) | (slot.words.second ^ words.second) |
                            (slot.size ^ key.size())) == 0;
      if (matches && key.size() <= sizeof words) [[likely]] {
        return slot.number;
      }
      if (matches && keys_[slot.number] == as_text(key)) return slot.number;
      if (slot.number == kUnknown) return kUnknown;
    }
  }

 private:
  // The first 16 bytes of a key, padded with zeros.
  struct Words {
    uint64_t first = 0;
    uint64_t second = 0;
  };

  struct Slot {
    Words words;
    uint64_t size = UINT64_MAX;
    uint32_t number = kUnknown;
  };

  // Masking two loads takes no branch on the key's size, which would often be mispredicted.
  static Words words_of(Bytes key, size_t readable) {
    static constexpr std::array<uint64_t, 4> kMasks = {UINT64_MAX, UINT64_MAX, 0, 0};
    const size_t size = std::min(key.size(), sizeof(Words));
    const uint8_t* data = key.data();
    uint8_t copy[sizeof(Words)];
    // The last key of a record seldom has 16 bytes after it, and a short one needs only 8.
    const size_t second = size > 8 ? 8 : 0;
    if (readable < second + 8) [[unlikely]] {
      std::ranges::fill(copy, 0);
      copy_bytes(key.first(size), copy);
      data = copy;
    }
    const uint8_t* mask = reinterpret_cast<const uint8_t*>(&kMasks[2]) - size;
    return {load<uint64_t>(data) & load<uint64_t>(mask),
            load<uint64_t>(data + second) & load<uint64_t>(mask + 8)};
  }

  uint64_t hash(Bytes key, Words words) const {
    uint64_t state = (words.first + std::rotl(words.second * multiplier_, 32)) * multiplier_;
    for (size_t end = key.size(); end > sizeof words; end -= 8) [[unlikely]] {
      state = (std::rotl(state, 32) + load<uint64_t>(key.data() + end - 8)) * multiplier_;
    }
    return state;
  }

  size_t fill(uint64_t multiplier);

  std::vector<std::string> keys_;
  std::vector<Slot> slots_;
  uint64_t multiplier_ = 0;
  int shift_ = 0;
};

}  // namespace tfrio::example
