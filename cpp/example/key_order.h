// Most writers give every record the same keys in the same order, and checking for that takes half
// the work of looking each key up.
#pragma once

#include "example/key_table.h"
#include "example/message.h"

namespace tfrio::example {

class KeyOrder {
 public:
  // Takes the order of a record's context, and the keys' numbers in `keys`. Throws wire::Malformed.
  KeyOrder(Bytes record, const KeyTable& keys);

  // Calls `visit` with the number and the value of each key, for as long as the Example has these
  // keys in this order and in their usual encoding. Returns whether that was all of it.
  template <typename Visit>
  bool follow(Bytes record, Visit visit) const {
    Bytes map;
    if (!is_one_field(record, kContextField, map)) return false;
    const uint8_t* in = map.data();
    const uint8_t* const end = in + map.size();
    for (const Head& head : heads_) {
      Bytes entry;
      Bytes value;
      if (!wire::take_delimited(in, end, wire::tag(kEntryField, wire::kDelimited), entry) ||
          !head.begins(entry) || !take_value(entry.subspan(head.bytes.size() - 1), value))
          [[unlikely]] {
        return false;
      }
      visit(head.number, value);
    }
    return in == end;
  }

 private:
  // An entry up to the length of its value: the key's field, and the value's tag.
  struct Head {
    Head(Bytes key, uint32_t key_number);

    // Compares the first and the last word. That of a short head begins before the entry.
    bool begins(Bytes entry) const {
      if (entry.size() <= bytes.size()) return false;
      const uint64_t differences = (load<uint64_t>(entry.data() + first_at) ^ first) |
                                   (load<uint64_t>(entry.data() + bytes.size() - 8) ^ last);
      return (differences & mask) == 0 && (bytes.size() <= 16 || as_text(entry).starts_with(bytes));
    }

    std::string bytes;
    ptrdiff_t first_at;
    uint64_t first;
    uint64_t last;
    uint64_t mask;
    uint32_t number;
  };

  // For a field of at least two bytes, whose tag has been checked.
  static bool take_value(Bytes field, Bytes& value) {
    value = field.subspan(2);
    if (value.size() < 0x80) [[likely]] {
      return field[1] == value.size();
    }
    return is_one_field(field, kValueField, value);
  }

  std::vector<Head> heads_;
};

}  // namespace tfrio::example
