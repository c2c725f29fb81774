// The one decoder: appends records to columns, whose memory then becomes the caller's arrays.
#pragma once

#include <stdexcept>

#include "example/key_order.h"
#include "example/message.h"
#include "example/schema.h"

namespace tfrio::example {

// A record that is malformed or does not fit the schema.
struct ParseFailure : std::runtime_error {
  using std::runtime_error::runtime_error;

  std::optional<std::string> key;
  std::optional<std::vector<std::string>> keys_present;  // If `key` is missing.
};

ParseFailure malformed(const wire::Malformed& error);

// Offsets are int64 and start with 0.
struct Column {
  Buffer values;   // Of the spec's dtype; or for joined strings, offsets into `text`.
  Buffer splits;   // Offsets of each list into the values, unless the width is fixed.
  Buffer steps;    // Offsets of each record into the lists, for a feature list.
  Buffer present;  // A bool a record, if nullable.
  Buffer text;
  Bytes borrowed;  // Stands in for `values`, if it is not empty.
};

class Decoder {
 public:
  explicit Decoder(const Schema& schema);

  // Sets memory aside for `rows` records of `bytes` in all. It goes by the bytes wherever the
  // schema claims more than they could hold.
  void reserve(size_t rows, size_t bytes);

  // Decodes a column of fixed width into the caller's memory, which should be aligned.
  void decode_into(size_t column, std::span<uint8_t> memory);

  // For one record only: leave packed floats and raw values where they are, as `borrowed`.
  void borrow() { borrows_ = true; }

  // Throws ParseFailure. The rows before it are then still whole, but no more can be added.
  // Strings view `record`, or memory of this decoder's.
  void add(Bytes record);

  // The same, but a string that is nearly all of `record` is moved to its start, so that the memory
  // can become that string's. The row's other strings are then in memory of this decoder's. Not for
  // use with borrow().
  void add_in_place(std::span<uint8_t> record);

  size_t rows() const { return rows_; }
  std::vector<Column>& columns() { return columns_; }

  // The strings that a column views: none, unless it is of that kind.
  std::span<Bytes> strings_in(size_t column) {
    if (!schema_.columns()[column].views_strings()) return {};
    return columns_[column].values.as<Bytes>();
  }

 private:
  // A Feature or FeatureList, if `row` is the current one.
  struct Slot {
    Bytes value;
    size_t row = SIZE_MAX;
  };

  using Shortcut = bool (*)(Bytes feature, Buffer& out);

  bool locate_in_order(Bytes record);
  void locate(Bytes record, uint32_t map_field, const KeyTable& keys, Slot* slots);
  void refuse_other_keys();
  template <Shortcut shortcut>
  void add_scalars(Schema::Path path);
  void add_column(Schema::Step step);
  void add_steps(const ColumnSpec& spec, Bytes feature_list, Column& column);
  void add_list(const ColumnSpec& spec, Kind kind, Bytes list, Column& column);
  void add_missing(const ColumnSpec& spec, bool has_key, Column& column);
  size_t append(const ColumnSpec& spec, Bytes list, Column& column);
  size_t append_raw(const ColumnSpec& spec, Bytes list, Column& column);
  bool try_borrow(Bytes values, Column& column) const;
  ParseFailure missing_key(const ColumnSpec& spec);

  const Schema& schema_;
  std::vector<Column> columns_;
  std::vector<Slot> slots_;
  std::optional<KeyOrder> order_;
  Joined joined_;
  Buffer scratch_;
  Bytes record_;
  size_t rows_ = 0;
  bool borrows_ = false;
  bool learns_order_ = false;
};

}  // namespace tfrio::example
