// Numbers a schema's keys, and finds them again in a few cycles whatever order they come in.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "example/format.h"

namespace tfrio::example {

class KeyTable {
 public:
  // The number of any key that is not in the table. Those that are count from 1.
  static constexpr uint32_t kUnknown = 0;

  // A key that is given several times gets one number.
  explicit KeyTable(std::vector<std::string> keys = {});

  // One more than the largest number.
  size_t size() const { return keys_.size(); }

  uint32_t find(std::string_view key) const;

  // The same for the key of an Entry, which has kLookBehind readable bytes before it.
  uint32_t find_in_record(Bytes key) const {
    const Ends ends = ends_of(key);
    const Slot* slot = &slots_[hash(key, ends) >> shift_];
    // Whether the next key is wanted can be a toss-up, so the usual case takes no branch on it.
    if (!slot->overflows && key.size() <= sizeof ends) [[likely]] {
      return slot->number & -uint32_t{slot->matches(ends, key.size())};
    }
    for (;; ++slot) {
      if (slot->matches(ends, key.size()) &&
          (key.size() <= sizeof ends || keys_[slot->number] == as_text(key))) {
        return slot->number;
      }
      if (!slot->overflows) return kUnknown;
    }
  }

 private:
  // The first and the last eight bytes of a key. Each is the whole of a shorter one.
  struct Ends {
    uint64_t first = 0;
    uint64_t last = 0;
  };

  struct Slot {
    Ends ends;
    uint64_t size = UINT64_MAX;
    uint32_t number = kUnknown;
    bool overflows = false;  // A key found this slot taken, and went on to the next.

    bool matches(Ends key, size_t key_size) const {
      return ((ends.first ^ key.first) | (ends.last ^ key.last) | (size ^ key_size)) == 0;
    }
  };

  // Shifting out what precedes a short key takes no branch on its size, which is hard to predict.
  static Ends ends_of(Bytes key) {
    static_assert(kLookBehind + 2 >= 8, "the word that ends with a short key must be readable");
    if (key.size() < 2) [[unlikely]] {
      return key.empty() ? Ends{} : Ends{key[0], key[0]};
    }
    const size_t size = 8 - ((8 - key.size()) & -size_t{key.size() < 8});  // GCC branches on min.
    const unsigned spare = 64 - 8 * size;
    return {load<uint64_t>(key.data() + size - 8) >> spare,
            load<uint64_t>(key.data() + key.size() - 8) >> spare};
  }

  uint64_t hash(Bytes key, Ends ends) const {
    uint64_t state = ends.first;
    for (size_t i = 8; i + 8 < key.size(); i += 8) [[unlikely]] {
      state = std::rotl(state * multiplier_, 32) + load<uint64_t>(key.data() + i);
    }
    return (state + std::rotl(ends.last, 29)) * multiplier_;
  }

  size_t fill(uint64_t multiplier);

  std::vector<std::string> keys_;
  std::vector<Slot> slots_;
  uint64_t multiplier_ = 0;
  uint64_t shift_ = 0;
};

}  // namespace tfrio::example
