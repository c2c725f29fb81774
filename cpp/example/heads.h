// The first bytes of a map's entry in their usual encoding, kept as words to compare records with.
#pragma once

#include <string>

#include "example/message.h"

namespace tfrio::example {

// From an entry's key to the tag of its value. It fits a value of any size.
class KeyHead {
 public:
  KeyHead() = default;
  // The key must not be empty.
  explicit KeyHead(Bytes key);

  // Reads the map's next field if it is an entry with this key.
  bool take(const uint8_t*& in, const uint8_t* end, Bytes& value) const {
    Bytes entry;
    return wire::take_delimited(in, end, wire::tag(kEntryField, wire::kDelimited), entry) &&
           begins(entry) && is_one_field(entry.subspan(bytes_.size() - 1), kValueField, value);
  }

 private:
  // The first word of a short head begins before the entry.
  bool begins(Bytes entry) const {
    static_assert(kLookBehind + 1 + 1 >= 8, "the word that ends with a short head is readable");
    if (entry.size() <= bytes_.size()) return false;
    const uint64_t differences = (load<uint64_t>(entry.data() + first_at_) ^ first_) |
                                 (load<uint64_t>(entry.data() + bytes_.size() - 8) ^ last_);
    return (differences & mask_) == 0 &&
           (bytes_.size() <= 16 || as_text(entry).starts_with(bytes_));
  }

  std::string bytes_;
  ptrdiff_t first_at_ = 0;
  uint64_t first_ = 0;
  uint64_t last_ = 0;
  uint64_t mask_ = 0;
};

// From an entry's own tag to its packed values, or its one string. It holds four lengths that
// depend on the size of the values.
class ValuesHead {
 public:
  ValuesHead() = default;
  // The key must not be empty.
  ValuesHead(Bytes key, Kind kind, size_t values_size);

  size_t size() const { return size_; }
  size_t entry_size() const { return entry_size_; }

  // Whether the entry at `in`, of which size() bytes must be readable, has this head. With
  // `growth`, its values are that many bytes longer; every length must then still take one byte.
  bool begins(const uint8_t* in, uint64_t growth = 0) const {
    uint64_t differences = (load<uint64_t>(in) ^ (first_ + growth * lengths_in_first_)) |
                           (load<uint64_t>(in + size_ - 8) ^ (last_ + growth * kLengthsInLast));
    if (size_ > 16) {
      differences |= load<uint64_t>(in + middle_at_) ^ middle_;
      for (size_t i = middle_at_; i > 8; i -= 8) [[unlikely]] {
        const size_t at = std::max<size_t>(i - 8, 8);
        differences |= load<uint64_t>(in + at) ^ load<uint64_t>(&bytes_[at]);
      }
    }
    return differences == 0;
  }

 private:
  // A one in each byte that is a length which grows with the values.
  static constexpr uint64_t kLengthsInLast = 0x0100010001000000;
  uint64_t lengths_in_first_ = 0;

  size_t size_ = 0;
  size_t entry_size_ = 0;
  uint64_t first_ = 0;
  uint64_t last_ = 0;
  size_t middle_at_ = 0;
  uint64_t middle_ = 0;
  std::string bytes_;
};

}  // namespace tfrio::example
