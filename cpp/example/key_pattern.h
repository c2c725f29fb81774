// Most writers give every record the same keys in the same order. A KeyPattern learns them from one
// record. In the next, it checks all the tags, lengths and the key before a value by comparing a
// few words, and decodes the value there and then. A decoder learns from its first record, and does
// without a pattern from the first record that does not fit.
#pragma once

#include "example/column.h"
#include "example/heads.h"
#include "example/schema.h"

namespace tfrio::example {

class KeyPattern {
 public:
  enum class Fit {
    kNone,   // The record has other keys, or another order. The columns are as they were.
    kKeys,   // Some values that would usually have been decoded were left in their slots.
    kWhole,  // Only the columns of other_steps() are left to decode.
  };

  // Learns the context of `record`. The schema and the columns must outlive this. Throws
  // wire::Malformed.
  KeyPattern(Bytes record, const Schema& schema, std::span<Column> columns);

  // Adds each value of the record's context to its column as `row`, or else puts it in its slot. A
  // value that does not fit its column goes to the slot, so this never reports a fault.
  Fit decode(Bytes record, size_t row, Slot* slots) const {
    return uses_pext_ ? decode<true>(record, row, slots) : decode<false>(record, row, slots);
  }

  // Whether decode() adds to a column, unless it uses the column's slot.
  bool fills(size_t column) const { return fills_[column]; }

  // The steps of all other columns, in the schema's order.
  std::span<const Schema::Step> other_steps() const { return other_steps_; }

 private:
  enum class Action : uint8_t { kOneInt64, kOneFloat, kOneString, kInt64s, kCopy, kLeaveInSlot };

  static constexpr size_t kAnyWidth = SIZE_MAX;

  // An entry that every record is expected to have.
  struct Expected {
    Action action = Action::kLeaveInSlot;
    Kind kind = Kind::kNone;
    uint32_t slot;
    Column* column = nullptr;
    ValuesHead values_head;
    size_t width = kAnyWidth;
    size_t value_size = 0;
    KeyHead key_head;
  };

  static Action action_for(const ColumnSpec& spec);
  template <bool kUsesPext>
  Fit decode(Bytes record, size_t row, Slot* slots) const;
  template <bool kUsesPext>
  static bool take_one_int64(const Expected& entry, const uint8_t*& in, const uint8_t* end);
  static bool append(const Expected& entry, Bytes values);
  void remove_row(size_t row) const;

  std::vector<Expected> entries_;
  std::vector<bool> fills_;
  std::vector<Schema::Step> other_steps_;
  bool uses_pext_ = wire::has_quick_pext();
};

}  // namespace tfrio::example
