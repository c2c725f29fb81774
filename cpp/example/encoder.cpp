#include "example/encoder.h"

#include "wire/fields.h"

namespace tfrio::example {
namespace {

using wire::delimited_size;
using wire::short_header;
using wire::write_delimited;

// These are encoded so many at a time, which bounds the room set aside for the worst case.
constexpr size_t kIntegersAtOnce = 1024;
constexpr size_t kScalarsAtOnce = 64;

constexpr size_t kLargestShortEntry = 127;  // Of those whose length takes one byte.

// A batch is often larger than the caches, and its columns are more streams than the CPU follows by
// itself. So it is asked for the start of a later row's list, or for later scalars.
constexpr size_t kMostPrefetched = 4096;
constexpr size_t kListsAhead = 2;
constexpr size_t kScalarBytesAhead = 128;

// Bytewise, except that a key comes after those that it is a prefix of.
bool comes_before(const InputColumn* left, const InputColumn* right) {
  if (left->feature_list != right->feature_list) return right->feature_list;
  return key_comes_before(left->key, right->key);
}

size_t list_size(Kind kind, size_t values_size) {
  return kind == Kind::kBytes || values_size == 0 ? values_size : delimited_size(values_size);
}

std::span<const Bytes> strings_at(const uint8_t* data, size_t count) {
  return {reinterpret_cast<const Bytes*>(data), count};
}

// Most keys and lists are short, and copying a fixed amount is much quicker than calling memcpy.
// Both ends need kSlack bytes to spare.
uint8_t* copy_with_slack(Bytes from, uint8_t* to) {
  if (from.size() > Encoder::kSlack) return copy_bytes(from, to);
  std::memcpy(to, from.data(), Encoder::kSlack);
  return to + from.size();
}

// Takes no branch on the varint's size below 2^56, and may overwrite eight bytes.
inline uint8_t* write_one_varint(uint64_t value, uint8_t* out) {
  const size_t size = wire::varint_size(value);
  if (size > 8) return wire::write_varint(value, out);
  value = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
  value = (value & 0x00003fff00003fff) | (value & 0x0fffc0000fffc000) << 2;
  value = (value & 0x007f007f007f007f) | (value & 0x3f803f803f803f80) << 1;
  store(out, value | uint64_t{0x0080808080808080} >> (64 - 8 * size));
  return out + size;
}

static_assert(wire::encoding_room(0) >= Encoder::kSlack);

bool may_hold_scalars(const InputColumn& column) {
  constexpr size_t kLargestValue = delimited_size(kPrefixSize + wire::kMaxVarintSize);
  constexpr size_t kLongestKey = kLargestShortEntry - delimited_size(0) - kLargestValue;
  const bool is_number = column.kind == Kind::kInt64 || column.kind == Kind::kFloat;
  return is_number && !column.feature_list && column.key.size() <= kLongestKey;
}

// The value of a column that has one int64 or float32 in this row, and a short key; or else null.
[[gnu::always_inline]] inline const uint8_t* scalar_at(const InputColumn& column, size_t row) {
  if (column.scalar_size > 0) {
    const uint8_t* number = column.flat.data + row * column.scalar_size;
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(number) + kScalarBytesAhead));
    return number;
  }
  if (column.is_rectangular() || !may_hold_scalars(column)) return nullptr;
  if (!column.present.empty() && !column.present[row]) return nullptr;
  const Values values = column.list(row);
  return values.count == 1 && values.dtype == dtype_of(column.kind) ? values.data : nullptr;
}

[[gnu::always_inline]] inline uint8_t* write_scalar_entry(Bytes key, Kind kind,
                                                          const uint8_t* number, uint8_t* out) {
  uint8_t* const key_end = copy_short(key, out + 4);
  uint8_t* const value = key_end + 2 + kPrefixSize;
  uint8_t* const end = kind == Kind::kInt64 ? write_one_varint(load<uint64_t>(number), value)
                                            : copy_bytes({number, sizeof(float)}, value);
  store(out, short_header(kEntryField, end - out - 2));
  store(out + 2, short_header(kKeyField, key.size()));
  store(key_end, short_header(kValueField, end - value + kPrefixSize));
  store(key_end + 2, feature_prefix(kind, end - value));
  return end;
}

// Returns the number of bytes appended.
size_t append_varints(const uint8_t* data, size_t count, DType dtype, Buffer& varints) {
  const size_t before = varints.size();
  const bool is_ready = dtype == DType::kInt64 && reinterpret_cast<uintptr_t>(data) % 8 == 0;
  int64_t widened[kIntegersAtOnce];
  for (size_t done = 0; done < count; done += kIntegersAtOnce) {
    const size_t part = std::min(count - done, kIntegersAtOnce);
    const uint8_t* from = data + done * size_of(dtype);
    if (!is_ready) widen_to_int64(from, part, dtype, widened);
    const int64_t* integers = is_ready ? reinterpret_cast<const int64_t*>(from) : widened;
    uint8_t* out = varints.reserve(wire::encoding_room(part));
    varints.commit_to(wire::encode_varints({integers, part}, out));
  }
  return varints.size() - before;
}

void prefetch(const Values& values) {
  const bool is_string = values.dtype == DType::kString && values.count > 0;
  const Bytes bytes = is_string ? strings_at(values.data, 1).front()
                                : Bytes(values.data, values.count * size_of(values.dtype));
  const size_t size = std::min(bytes.size(), kMostPrefetched);
  for (size_t i = 0; i < size; i += 64) __builtin_prefetch(bytes.data() + i);
}

}  // namespace

InputColumn& Encoder::add_column(std::string_view key, bool feature_list) {
  const bool is_new = added_ == columns_.size();
  InputColumn& column = is_new ? columns_.emplace_back() : columns_[added_];
  ++added_;
  if (is_new || column.key != key || column.feature_list != feature_list) {
    order_.clear();
    column.key = key;
    column.feature_list = feature_list;
  }
  column.kind = Kind::kNone;
  column.lists.clear();
  column.splits.clear();
  column.flat = {};
  column.width = 0;
  column.steps.clear();
  column.present.clear();
  return column;
}

void Encoder::finish(bool is_sequence) {
  is_sequence_ = is_sequence;
  for (InputColumn& column : std::span(columns_).first(added_)) {
    const bool is_flat = column.width == 1 && column.is_rectangular() && column.present.empty();
    const bool are_scalars =
        is_flat && may_hold_scalars(column) && column.flat.dtype == dtype_of(column.kind);
    column.scalar_size = are_scalars ? size_of(column.flat.dtype) : 0;
  }
  if (order_.size() == added_) return;
  columns_.resize(added_);
  order_.clear();
  for (const InputColumn& column : columns_) order_.push_back(&column);
  std::ranges::sort(order_, comes_before);
}

size_t Encoder::size() const {
  return delimited_size(context_.size) + (is_sequence_ ? delimited_size(feature_lists_.size) : 0);
}

size_t Encoder::prepare(size_t row) {
  entries_.clear();
  lists_.clear();
  encoded_.clear();
  context_ = feature_lists_ = {};
  for (size_t i = 0; i < order_.size();) {
    const InputColumn& column = *order_[i];
    if (scalar_at(column, row)) {
      i += encode_scalars(std::span(order_).subspan(i), row);
      continue;
    }
    ++i;
    if (!column.present.empty() && !column.present[row]) continue;
    if (column.feature_list) {
      prepare_steps(column, row);
    } else {
      if (column.has_list(row + kListsAhead)) prefetch(column.list(row + kListsAhead));
      add_entry(column, 1, prepare_list(column, row));
    }
  }
  return size();
}

void Encoder::prepare_steps(const InputColumn& column, size_t row) {
  const size_t first = column.steps[row];
  const size_t steps = column.steps[row + 1] - first;
  size_t size = encode_small_steps(column, first, steps);
  if (size > 0) return add_entry(column, 0, size);
  for (size_t i = first; i < first + steps; ++i) size += delimited_size(prepare_list(column, i));
  add_entry(column, steps, size);
}

inline void Encoder::add_entry(const InputColumn& column, size_t lists, size_t value_size) {
  const size_t size = delimited_size(column.key.size()) + delimited_size(value_size);
  entries_.emplace<EntryPlan>(&column, lists, value_size, size);
  MapPlan& map = column.feature_list ? feature_lists_ : context_;
  ++map.entries;
  map.size += delimited_size(size);
}

// Tables have dozens of single numbers a record. Every length in such an entry takes one byte, so
// neighbouring entries can be encoded at once, and copied together. Returns how many there were.
size_t Encoder::encode_scalars(std::span<const InputColumn* const> columns, size_t row) {
  columns = columns.first(std::min(columns.size(), kScalarsAtOnce));
  uint8_t* const start = encoded_.reserve(columns.size() * (2 + kLargestShortEntry) + kSlack);
  uint8_t* out = start;
  size_t count = 0;
  for (; count < columns.size(); ++count) {
    const InputColumn& column = *columns[count];
    const uint8_t* const number = scalar_at(column, row);
    if (!number) break;
    out = write_scalar_entry(as_bytes(column.key), column.kind, number, out);
  }
  const size_t size = out - start;
  encoded_.commit(size);
  entries_.emplace<EntryPlan>(nullptr, size_t{0}, size, size_t{0});
  ++context_.entries;
  context_.size += size;
  return count;
}

// Encodes a FeatureList whose every step is the same few integers below 128, such as characters or
// tags, as one run. Returns its size, or 0 if it is any other.
size_t Encoder::encode_small_steps(const InputColumn& column, size_t first, size_t steps) {
  const size_t width = column.width;
  const size_t feature_size = kPrefixSize + width;
  if (column.kind != Kind::kInt64 || !column.is_rectangular()) return 0;
  if (steps == 0 || width == 0 || feature_size >= 0x80) return 0;

  // Trying one step first spares most lists of larger values from being encoded twice.
  const Values values = column.list(first);
  for (const size_t count : {width, steps * width}) {
    scratch_.clear();
    if (append_varints(values.data, count, values.dtype, scratch_) != count) return 0;
  }
  const size_t size = steps * (2 + feature_size);
  uint8_t* out = encoded_.reserve(size + kSlack);
  for (const uint8_t* in = scratch_.data(); steps > 0; --steps, in += width) {
    store(out, short_header(kStepField, feature_size));
    store(out + 2, feature_prefix(Kind::kInt64, width));
    out = copy_with_slack({in, width}, out + 2 + kPrefixSize);
  }
  encoded_.commit(size);
  return size;
}

// Returns the size of the Feature.
[[gnu::always_inline]] inline size_t Encoder::prepare_list(const InputColumn& column,
                                                           size_t index) {
  const auto [data, count, dtype] = column.list(index);
  const Kind kind = column.kind;
  size_t size = 0;
  if (kind == Kind::kInt64 && count == 1 && dtype == DType::kInt64) {
    uint8_t* out = encoded_.reserve(wire::encoding_room(1));
    size = write_one_varint(load<uint64_t>(data), out) - out;
    encoded_.commit_to(out + size);
  } else if (kind == Kind::kInt64) {
    size = append_varints(data, count, dtype, encoded_);
  } else if (kind == Kind::kFloat) {
    size = count * sizeof(float);
  } else if (kind == Kind::kBytes) {
    for (const Bytes value : strings_at(data, count)) size += delimited_size(value.size());
  }
  const size_t feature_size = kind == Kind::kNone ? 0 : delimited_size(list_size(kind, size));
  lists_.emplace<ListPlan>(data, count, size, feature_size, dtype);
  return feature_size;
}

void Encoder::write(uint8_t* out) const {
  const std::span entries = entries_.as<const EntryPlan>();
  Cursor cursor{write_delimited(kContextField, context_.size, out),
                lists_.as<const ListPlan>().data(), encoded_.data()};
  for (const EntryPlan& entry : entries.first(context_.entries)) write_entry(entry, cursor);
  if (!is_sequence_) return;
  cursor.out = write_delimited(kFeatureListsField, feature_lists_.size, cursor.out);
  for (const EntryPlan& entry : entries.last(feature_lists_.entries)) write_entry(entry, cursor);
}

[[gnu::always_inline]] inline void Encoder::write_entry(const EntryPlan& entry, Cursor& cursor) {
  if (entry.column) {
    const Bytes key = as_bytes(entry.column->key);
    uint8_t* out = write_delimited(kEntryField, entry.size, cursor.out);
    out = copy_short(key, write_delimited(kKeyField, key.size(), out));
    cursor.out = write_delimited(kValueField, entry.value_size, out);
  }
  if (entry.lists == 0 && entry.value_size > 0) {
    cursor.out = copy_with_slack({cursor.encoded, entry.value_size}, cursor.out);
    cursor.encoded += entry.value_size;
  }
  for (size_t i = 0; i < entry.lists; ++i) {
    if (entry.column->feature_list) {
      cursor.out = write_delimited(kStepField, cursor.list->feature_size, cursor.out);
    }
    write_list(entry.column->kind, cursor);
  }
}

[[gnu::always_inline]] inline void Encoder::write_list(Kind kind, Cursor& cursor) {
  const auto& [data, count, size, feature_size, dtype] = *cursor.list++;
  if (kind == Kind::kNone) return;
  uint8_t* out = write_delimited(static_cast<uint32_t>(kind), list_size(kind, size), cursor.out);
  if (kind == Kind::kBytes) {
    for (const Bytes value : strings_at(data, count)) {
      out = copy_bytes(value, write_delimited(kValuesField, value.size(), out));
    }
  } else if (size > 0) {
    out = write_delimited(kValuesField, size, out);
    if (kind == Kind::kInt64) {
      copy_with_slack({cursor.encoded, size}, out);
      cursor.encoded += size;
    } else if (count == 1 && dtype == DType::kFloat32) {
      store(out, load<uint32_t>(data));
    } else {
      round_to_float32(data, count, dtype, out);
    }
    out += size;
  }
  cursor.out = out;
}

}  // namespace tfrio::example
