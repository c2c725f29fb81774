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
  // A dict at a time, the same keys come again and again, and checking an order beats finding it.
  thread_local std::vector<uint32_t> last_order;
  if (last_order.size() == columns_.size()) {
    for (size_t i = 0; i < order_.size(); ++i) order_[i] = &columns_[last_order[i]];
    if (std::ranges::is_sorted(order_, comes_before)) return;
  }
  std::ranges::sort(order_, comes_before);
  last_order.clear();
  for (const InputColumn* column : order_) last_order.push_back(column - columns_.data());
}

size_t Encoder::prepare(size_t row) {
  entries_.clear();
  lists_.clear();
  varints_.clear();
  context_ = feature_lists_ = {};
  for (const InputColumn* column : order_) {
    if (!column->present.empty() && !column->present[row]) continue;
    const size_t first = column->feature_list ? column->steps[row] : row;
    const size_t lists = column->feature_list ? column->steps[row + 1] - first : 1;
    size_t value_size = 0;
    for (size_t i = first; i < first + lists; ++i) {
      const size_t feature_size = prepare_list(*column, i);
      value_size += column->feature_list ? delimited_size(feature_size) : feature_size;
    }
    const size_t size = delimited_size(column->key.size()) + delimited_size(value_size);
    entries_.emplace<EntryPlan>(column, lists, value_size, size);
    MapPlan& map = column->feature_list ? feature_lists_ : context_;
    ++map.entries;
    map.size += delimited_size(size);
  }
  return delimited_size(context_.size) + (is_sequence_ ? delimited_size(feature_lists_.size) : 0);
}

// Returns the size of the Feature.
[[gnu::always_inline]] inline size_t Encoder::prepare_list(const InputColumn& column,
                                                           size_t index) {
  static_assert(wire::encoding_room(1) >= wire::kMaxVarintSize + kSlack);
  const auto [data, count, dtype] = column.list(index);
  const Kind kind = column.kind;
  size_t size = 0;
  if (kind == Kind::kInt64 && count == 1 && dtype == DType::kInt64) {
    uint8_t* out = varints_.reserve(wire::encoding_room(1));
    size = write_one_varint(load<uint64_t>(data), out) - out;
    varints_.commit_to(out + size);
  } else if (kind == Kind::kInt64) {
    size = encode_varints(data, count, dtype);
  } else if (kind == Kind::kFloat) {
    size = count * sizeof(float);
  } else if (kind == Kind::kBytes) {
    for (const Bytes value : strings_at(data, count)) size += delimited_size(value.size());
  }
  const size_t feature_size = kind == Kind::kNone ? 0 : delimited_size(list_size(kind, size));
  lists_.emplace<ListPlan>(data, count, size, feature_size, dtype);
  return feature_size;
}

size_t Encoder::encode_varints(const uint8_t* data, size_t count, DType dtype) {
  const size_t before = varints_.size();
  const bool is_ready = dtype == DType::kInt64 && reinterpret_cast<uintptr_t>(data) % 8 == 0;
  int64_t widened[kIntegersAtOnce];
  for (size_t done = 0; done < count; done += kIntegersAtOnce) {
    const size_t part = std::min(count - done, kIntegersAtOnce);
    const uint8_t* from = data + done * size_of(dtype);
    if (!is_ready) widen_to_int64(from, part, dtype, widened);
    const int64_t* integers = is_ready ? reinterpret_cast<const int64_t*>(from) : widened;
    uint8_t* out = varints_.reserve(wire::encoding_room(part));
    varints_.commit_to(wire::encode_varints({integers, part}, out));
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
  out = copy_short(key, write_delimited(kKeyField, key.size(), out));
  cursor.out = write_delimited(kValueField, entry.value_size, out);
  for (size_t i = 0; i < entry.lists; ++i) {
    if (column.feature_list) {
      cursor.out = write_delimited(kStepField, cursor.list->feature_size, cursor.out);
    }
    write_list(column.kind, cursor);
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
      copy_with_slack({cursor.varints, size}, out);
      cursor.varints += size;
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
