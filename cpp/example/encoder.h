// The one encoder: from columns of values in memory straight to wire bytes.
#pragma once

#include <string>
#include <vector>

#include "base/buffer.h"
#include "example/dtype.h"

namespace tfrio::example {

// A run of values that the caller keeps alive. They need not be aligned.
struct Values {
  const uint8_t* data = nullptr;
  size_t count = 0;
  DType dtype = DType::kInt64;
};

// The lists of one key: a list a record or, in a feature list, a list a step. The caller vouches
// that all offsets ascend and stay in range, and that the values suit `kind` and are storable.
struct InputColumn {
  std::string key;
  Kind kind = Kind::kNone;
  bool feature_list = false;

  // List i is `lists[i]`; or if there are none, `flat` from splits[i] to splits[i + 1]; or if there
  // are no splits, the i-th run of `width` values in `flat`.
  std::vector<Values> lists;
  std::vector<int64_t> splits;
  Values flat;
  size_t width = 0;

  std::vector<int64_t> steps;    // Record r has the lists from steps[r] to steps[r + 1].
  std::vector<uint8_t> present;  // Which records have the key; empty if all do.

  // The encoder sets it to the size of a value, if every row is one int64 or one float32.
  size_t scalar_size = 0;

  bool is_rectangular() const { return lists.empty() && splits.empty(); }

  bool has_list(size_t i) const {
    if (is_rectangular()) return (i + 1) * width <= flat.count;
    return lists.empty() ? i + 1 < splits.size() : i < lists.size();
  }

  Values list(size_t i) const {
    if (!lists.empty()) return {lists[i].data, lists[i].count, lists[i].dtype};
    const size_t start = splits.empty() ? i * width : splits[i];
    const size_t count = splits.empty() ? width : splits[i + 1] - start;
    return {flat.data + start * size_of(flat.dtype), count, flat.dtype};
  }
};

// Keys are written in the order of protobuf's deterministic serialization, so the bytes are the
// same as its. Numbers are read once, so another thread that changes them cannot upset the sizes.
class Encoder {
 public:
  // An encoder is given its columns by `start`, `add_column` for each, and `finish`. It may then
  // start again, which is quickest with the same keys in the same order.
  void start() { added_ = 0; }
  // Returns an empty column to fill, which stays in place until the next is added.
  InputColumn& add_column(std::string_view key, bool feature_list);
  void finish(bool is_sequence);

  // An encoder of the same columns, which must stay as they are while it is used.
  Encoder for_another_thread() const {
    Encoder other;
    other.order_ = order_;
    other.is_sequence_ = is_sequence_;
    return other;
  }

  // Lays out record `row` and returns its size.
  size_t prepare(size_t row);

  // Writes the prepared record. It may overwrite kSlack bytes after it.
  void write(uint8_t* out) const;
  static constexpr size_t kSlack = 32;

  // Of the record that was last prepared.
  size_t size() const;

 private:
  struct ListPlan {
    const uint8_t* data;
    size_t count;
    size_t values_size;  // On the wire.
    size_t feature_size;
    DType dtype;
  };

  // With no lists, the value's bytes are in `encoded_`. With no column, so are those of the whole
  // entry, or of several in a row.
  struct EntryPlan {
    const InputColumn* column;
    size_t lists;
    size_t value_size;
    size_t size;
  };

  struct MapPlan {
    size_t entries = 0;
    size_t size = 0;
  };

  struct Cursor {
    uint8_t* out;
    const ListPlan* list;
    const uint8_t* encoded;
  };

  void prepare_steps(const InputColumn& column, size_t row);
  void add_entry(const InputColumn& column, size_t lists, size_t value_size);
  size_t encode_scalars(std::span<const InputColumn* const> columns, size_t row);
  size_t encode_small_steps(const InputColumn& column, size_t first, size_t steps);
  size_t prepare_list(const InputColumn& column, size_t index);
  static void write_entry(const EntryPlan& entry, Cursor& cursor);
  static void write_list(Kind kind, Cursor& cursor);

  std::vector<InputColumn> columns_;
  std::vector<const InputColumn*> order_;  // Empty when the keys have changed.
  size_t added_ = 0;
  bool is_sequence_ = false;

  MapPlan context_;
  MapPlan feature_lists_;
  Buffer entries_;  // Of EntryPlan.
  Buffer lists_;    // Of ListPlan.
  // A length precedes its field, so varints are encoded before their place is known. Whatever
  // appends to these two leaves kSlack bytes of room, which a short copy may read.
  Buffer encoded_;
  Buffer scratch_;
};

}  // namespace tfrio::example
