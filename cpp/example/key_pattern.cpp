#include "example/key_pattern.h"

#include "example/shortcuts.h"

namespace tfrio::example {
namespace {

// With a longer key, the length of an entry that holds one varint could take two bytes.
constexpr size_t kLongestScalarKey = 100;

// The packed values or the one string of a Feature, in the usual encoding.
inline bool find_values(Bytes feature, Kind kind, Bytes& values) {
  Bytes list;
  return is_one_field(feature, static_cast<uint32_t>(kind), list) &&
         is_one_field(list, kValuesField, values);
}

// The context of a record that has nothing else but, perhaps, its feature lists.
inline bool find_context(Bytes record, Bytes& context) {
  const uint8_t* in = record.data();
  const uint8_t* const end = in + record.size();
  Bytes lists;
  return wire::take_delimited(in, end, wire::tag(kContextField, wire::kDelimited), context) &&
         (in == end || is_one_field({in, end}, kFeatureListsField, lists));
}

}  // namespace

KeyPattern::KeyPattern(Bytes record, const Schema& schema, std::span<Column> columns)
    : fills_(columns.size()) {
  std::vector<Entry> found;
  Joined joined;
  for_each_entry(record, kContextField, joined, [&](const Entry& entry) {
    // An empty key's head would be too short to compare, so a record that has one never fits.
    if (!entry.key.empty()) found.push_back(entry);
  });

  // A value is decoded at once only if its key has one entry and one column.
  struct Uses {
    size_t entries = 0, columns = 0, column = 0;
  };
  std::vector<Uses> uses(schema.slot_count());
  for (const Entry& entry : found) ++uses[schema.context_keys().find_in_record(entry.key)].entries;
  for (const Schema::Step step : schema.steps()) {
    ++uses[step.slot].columns;
    uses[step.slot].column = step.column;
  }

  entries_.reserve(found.size());
  for (const auto& [key, feature] : found) {
    Expected& entry = entries_.emplace_back();
    entry.slot = schema.context_keys().find_in_record(key);
    entry.key_head = KeyHead(key);
    const Uses& use = uses[entry.slot];
    if (use.entries != 1 || use.columns != 1 || key.size() > kLongestScalarKey) continue;
    const ColumnSpec& spec = schema.columns()[use.column];
    entry.action = action_for(spec);
    if (entry.action == Action::kLeaveInSlot) continue;

    fills_[use.column] = true;
    entry.column = &columns[use.column];
    entry.kind = spec.kind();
    entry.width = spec.width.value_or(kAnyWidth);
    entry.value_size = spec.value_size();
    Bytes values;
    find_values(feature, entry.kind, values);
    const size_t expected_size = entry.action == Action::kOneInt64   ? 1
                                 : entry.action == Action::kOneFloat ? sizeof(float)
                                                                     : values.size();
    entry.values_head = ValuesHead(key, entry.kind, expected_size);
  }
  for (const Schema::Step step : schema.steps()) {
    if (!fills_[step.column]) other_steps_.push_back(step);
  }
}

KeyPattern::Action KeyPattern::action_for(const ColumnSpec& spec) {
  if (spec.nullable) return Action::kLeaveInSlot;
  if (spec.raw_size) return Action::kCopy;
  const bool is_scalar = spec.width == 1u;
  if (spec.dtype == DType::kInt64) return is_scalar ? Action::kOneInt64 : Action::kInt64s;
  if (spec.dtype == DType::kFloat32) return is_scalar ? Action::kOneFloat : Action::kCopy;
  return spec.dtype == DType::kString && is_scalar ? Action::kOneString : Action::kLeaveInSlot;
}

// A varint's size varies from record to record, so this takes no branch on it.
template <bool kUsesPext>
[[gnu::always_inline]] inline bool KeyPattern::take_one_int64(const Expected& entry,
                                                              const uint8_t*& in,
                                                              const uint8_t* end) {
  const ValuesHead& head = entry.values_head;
  const size_t left = end - in;
  if (left < 2) return false;
  const size_t size = 2 + in[1], growth = size - head.entry_size();
  uint64_t value;
  if (growth >= wire::kMaxShortSize || size > left || !head.begins(in, growth) ||
      !wire::read_short_varint<kUsesPext>(in + size, 1 + growth, value)) {
    return false;
  }
  entry.column->values.push(value);
  in += size;
  return true;
}

// This grows no column by values that do not fit, since the column may be the caller's memory.
[[gnu::always_inline]] inline bool KeyPattern::append(const Expected& entry, Bytes values) {
  Buffer& out = entry.column->values;
  if (entry.action == Action::kOneString) {
    out.emplace<Bytes>(values.data(), values.size());
    return true;
  }
  if (entry.action == Action::kOneInt64) return append_one_varint(values, out);

  size_t count;
  if (entry.action == Action::kInt64s) {
    const size_t room = out.room() / sizeof(int64_t);
    count = wire::decode_varints(values, {reinterpret_cast<int64_t*>(out.end()), room});
    if (count > room || (entry.width != kAnyWidth && count != entry.width)) return false;
    out.commit(count * sizeof(int64_t));
  } else {
    count = entry.width == kAnyWidth ? values.size() / entry.value_size : entry.width;
    if (count * entry.value_size != values.size()) return false;
    out.append(values);
  }
  if (entry.width == kAnyWidth) push_offset(entry.column->splits, count);
  return true;
}

template <bool kUsesPext>
[[gnu::flatten]] KeyPattern::Fit KeyPattern::decode(Bytes record, size_t row, Slot* slots) const {
  Bytes context;
  if (!find_context(record, context)) return Fit::kNone;
  const uint8_t* in = context.data();
  const uint8_t* const end = in + context.size();
  Fit fit = Fit::kWhole;
  for (const Expected& entry : entries_) {
    const ValuesHead& head = entry.values_head;
    if (entry.action == Action::kOneInt64) {
      if (take_one_int64<kUsesPext>(entry, in, end)) [[likely]] {
        continue;
      }
    } else if (entry.column && head.entry_size() <= static_cast<size_t>(end - in) &&
               head.begins(in)) {
      // The values have the size that was learned.
      const Bytes values(in + head.size(), in + head.entry_size());
      if (entry.action == Action::kOneFloat) {
        entry.column->values.push(load<uint32_t>(values.data()));
        in += head.entry_size();
        continue;
      }
      if (append(entry, values)) {
        in += head.entry_size();
        continue;
      }
    }

    Bytes feature;
    if (!entry.key_head.take(in, end, feature)) {
      remove_row(row);
      return Fit::kNone;
    }
    if (entry.column) {
      if (Bytes values; find_values(feature, entry.kind, values) && append(entry, values)) continue;
      fit = Fit::kKeys;
    }
    slots[entry.slot] = {feature, row};
  }
  if (in == end) return fit;
  remove_row(row);
  return Fit::kNone;
}

template KeyPattern::Fit KeyPattern::decode<false>(Bytes, size_t, Slot*) const;
template KeyPattern::Fit KeyPattern::decode<true>(Bytes, size_t, Slot*) const;

[[gnu::noinline]] void KeyPattern::remove_row(size_t row) const {
  for (const Expected& entry : entries_) {
    if (!entry.column) continue;
    Column& column = *entry.column;
    size_t count = row * entry.width;
    if (entry.width == kAnyWidth) {
      count = column.splits.as<int64_t>()[row];
      column.splits.commit_to(column.splits.data() + (row + 1) * sizeof(int64_t));
    }
    column.values.commit_to(column.values.data() + count * entry.value_size);
  }
}

}  // namespace tfrio::example
