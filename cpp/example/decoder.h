// The one decoder: appends records to columns, whose memory then becomes the caller's arrays.
#pragma once

#include "example/failures.h"
#include "example/key_pattern.h"
#include "example/message.h"
#include "example/schema.h"

namespace tfrio::example {

class Decoder {
 public:
  // Told to reserve fewer rows, a decoder does not learn their KeyPattern, which would not pay.
  static constexpr size_t kRowsWorthPattern = 64;

  // A column of up to this many bytes may be in memory of the decoder's, and not own it.
  static constexpr size_t kLargestUnowned = 512;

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
  using Shortcut = bool (*)(Bytes feature, Buffer& out);

  void locate(Bytes record, uint32_t map_field, const KeyTable& keys, Slot* slots);
  void refuse_other_keys();
  void reserve_values(Buffer& values, size_t size);
  void reserve_as_sampled();
  void add_from_slots();
  template <Shortcut shortcut>
  void add_scalars(Schema::Path path);
  void add_column(Schema::Step step);
  void add_steps(const ColumnSpec& spec, Bytes feature_list, Column& column);
  void add_list(const ColumnSpec& spec, Kind kind, Bytes list, Column& column);
  void add_missing(const ColumnSpec& spec, bool has_key, Column& column);
  size_t append(const ColumnSpec& spec, Bytes list, Column& column);
  size_t append_raw(const ColumnSpec& spec, Bytes list, Column& column);
  bool try_borrow(Bytes values, Column& column) const;

  const Schema& schema_;
  std::vector<Column> columns_;
  std::vector<Slot> slots_;
  std::optional<KeyPattern> pattern_;
  Joined joined_;
  Buffer scratch_;
  Buffer small_columns_;
  Bytes record_;
  size_t rows_ = 0;
  size_t row_with_gap_ = SIZE_MAX;  // The last one that lacked a key.
  size_t rows_sampled_ = SIZE_MAX;
  size_t bytes_added_ = 0;
  size_t bytes_expected_ = 0;
  bool borrows_ = false;
  bool learns_pattern_ = false;
};

}  // namespace tfrio::example
