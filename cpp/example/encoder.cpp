#include "example/encoder.h"

#include "wire/fields.h"

namespace tfrio::example {
namespace {

using wire::delimited_size;
using wire::write_delimited;

// Integers are encoded this many at a time, which bounds the room set aside for the worst case.
constexpr size_t kIntegersAtOnce = 1024;

// Bytewise, except that a key comes after those that it is a prefix of.
bool comes_before(const InputColumn* left, const InputColumn* right) {
  if (left->feature_list != right->feature_list) return right->feature_list;
  const size_t shared = std::min(left->key.size(), right->key.size());
  const int order = left->key.compare(0, shared, right->key, 0, shared);
  return order != 0 ? order < 0 : left->key.size() > right->key.size();
}

size_t list_size(Kind kind, size_t values_size) {
  return kind == Kind::kBytes || values_size == 0 ? values_size : delimited_size(values_size);
}

std::span<const Bytes> strings_of(const Values& values) {
  return {reinterpret_cast<const Bytes*>(values.data), values.count};
}

// Most keys and lists are short, and copying a fixed amount is much quicker than calling memcpy.
// Both ends need kSlack bytes to spare.
uint8_t* copy_with_slack(Bytes from, uint8_t* to) {
  if (from.size() > Encoder::kSlack) return copy_bytes(from, to);
  std::memcpy(to, from.data(), Encoder::kSlack);
  return to + from.size();
}

// Reading beyond a string's size is not allowed, so short ones are copied as overlapping words.
uint8_t* copy_key(Bytes key, uint8_t* to) {
  if (key.size() < 4 || key.size() > 16) return copy_bytes(key, to);
  const auto copy_ends = [&]<typename Word>(Word) {
    const size_t last = key.size() - sizeof(Word);
    store(to, load<Word>(key.data()));
    store(to + last, load<Word>(key.data() + last));
  };
  key.size() < 8 ? copy_ends(uint32_t{}) : copy_ends(uint64_t{});
  return to + key.size();
}

// Takes no branch on the varint's size below 2^56, and may overwrite eight bytes.
uint8_t* write_one_varint(uint64_t value, uint8_t* out) {
  const size_t size = wire::varint_size(value);
  if (size > 8) return wire::write_varint(value, out);
  value = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
  value = (value & 0x00003fff00003fff) | (value & 0x0fffc0000fffc000) << 2;
  value = (value & 0x007f007f007f007f) | (value & 0x3f803f803f803f80) << 1;
  store(out, value | uint64_t{0x0080808080808080} >> (64 - 8 * size));
  return out + size;
}

}  // namespace

Encoder::Encoder(std::vector<InputColumn> columns, bool is_sequence)
    : columns_(std::move(columns)),
      is_sequence_(is_sequence),
      entries_(columns_.size() * sizeof(EntryPlan)),
      lists_(columns_.size() * sizeof(ListPlan)) {
  order_.reserve(columns_.size());
  for (const InputColumn& column : columns_) order_.push_back(&column);
  std::ranges::sort(order_, comes_before);
}

size_t Encoder::prepare(size_t row) {
  entries_.clear();
  lists_.clear();
  varints_.clear();
  context_ = feature_lists_ = {};
  for (const InputColumn* column : order_) {
    if (!column->present.empty() && !column->present[row]) continue;
    EntryPlan entry{column, 1, 0, 0};
    if (column->feature_list) {
      entry.lists = column->steps[row + 1] - column->steps[row];
      for (int64_t i = column->steps[row]; i < column->steps[row + 1]; ++i) {
        entry.value_size += delimited_size(prepare_list(column->kind, column->list(i)));
      }
    } else {
      entry.value_size = prepare_list(column->kind, column->list(row));
    }
    entry.size = delimited_size(column->key.size()) + delimited_size(entry.value_size);
    entries_.push(entry);
    MapPlan& map = column->feature_list ? feature_lists_ : context_;
    ++map.entries;
    map.size += delimited_size(entry.size);
  }
  return delimited_size(context_.size) + (is_sequence_ ? delimited_size(feature_lists_.size) : 0);
}

// Returns the size of the Feature.
inline size_t Encoder::prepare_list(Kind kind, const Values& values) {
  size_t size = 0;
  if (kind == Kind::kInt64) {
    size = encode_varints(values);
  } else if (kind == Kind::kFloat) {
    size = values.count * sizeof(float);
  } else if (kind == Kind::kBytes) {
    for (const Bytes value : strings_of(values)) size += delimited_size(value.size());
  }
  const size_t feature_size = kind == Kind::kNone ? 0 : delimited_size(list_size(kind, size));
  lists_.push(ListPlan{values, size, feature_size});
  return feature_size;
}

inline size_t Encoder::encode_varints(const Values& values) {
  static_assert(wire::encoding_room(1) >= wire::kMaxVarintSize + kSlack);
  const size_t before = varints_.size();
  const bool is_int64 = values.dtype == DType::kInt64;
  if (is_int64 && values.count == 1) {
    uint8_t* out = varints_.reserve(wire::encoding_room(1));
    varints_.commit_to(write_one_varint(load<uint64_t>(values.data), out));
    return varints_.size() - before;
  }

  const bool is_ready = is_int64 && reinterpret_cast<uintptr_t>(values.data) % 8 == 0;
  int64_t widened[kIntegersAtOnce];
  for (size_t done = 0; done < values.count; done += kIntegersAtOnce) {
    const size_t count = std::min(values.count - done, kIntegersAtOnce);
    const uint8_t* from = values.data + done * size_of(values.dtype);
    if (!is_ready) widen_to_int64(from, count, values.dtype, widened);
    const int64_t* integers = is_ready ? reinterpret_cast<const int64_t*>(from) : widened;
    uint8_t* out = varints_.reserve(wire::encoding_room(count));
    varints_.commit_to(wire::encode_varints({integers, count}, out));
  }
  return varints_.size() - before;
}

void Encoder::write(uint8_t* out) const {
  const std::span entries = entries_.as<const EntryPlan>();
  Cursor cursor{write_delimited(kContextField, context_.size, out),
                lists_.as<const ListPlan>().data(), varints_.data()};
  for (const EntryPlan& entry : entries.first(context_.entries)) write_entry(entry, cursor);
  if (!is_sequence_) return;
  cursor.out = write_delimited(kFeatureListsField, feature_lists_.size, cursor.out);
  for (const EntryPlan& entry : entries.last(feature_lists_.entries)) write_entry(entry, cursor);
}

[[gnu::always_inline]] inline void Encoder::write_entry(const EntryPlan& entry, Cursor& cursor) {
  const InputColumn& column = *entry.column;
  const Bytes key = as_bytes(column.key);
  uint8_t* out = write_delimited(kEntryField, entry.size, cursor.out);
  out = copy_key(key, write_delimited(kKeyField, key.size(), out));
  cursor.out = write_delimited(kValueField, entry.value_size, out);
  for (size_t i = 0; i < entry.lists; ++i) {
    if (column.feature_list) {
      cursor.out = write_delimited(kStepField, cursor.list->feature_size, cursor.out);
    }
    write_list(column.kind, cursor);
  }
}

[[gnu::always_inline]] inline void Encoder::write_list(Kind kind, Cursor& cursor) {
  const auto [values, size, feature_size] = *cursor.list++;
  if (kind == Kind::kNone) return;
  uint8_t* out = write_delimited(static_cast<uint32_t>(kind), list_size(kind, size), cursor.out);
  if (kind == Kind::kBytes) {
    for (const Bytes value : strings_of(values)) {
      out = copy_bytes(value, write_delimited(kValuesField, value.size(), out));
    }
  } else if (size > 0) {
    out = write_delimited(kValuesField, size, out);
    if (kind == Kind::kInt64) {
      copy_with_slack({cursor.varints, size}, out);
      cursor.varints += size;
    } else if (values.count == 1 && values.dtype == DType::kFloat32) {
      store(out, load<uint32_t>(values.data));
    } else {
      round_to_float32(values.data, values.count, values.dtype, out);
    }
    out += size;
  }
  cursor.out = out;
}

}  // namespace tfrio::example
