#include "example/decoder.h"

#include "example/shortcuts.h"

namespace tfrio::example {
namespace {

using std::to_string;

// How much a column of no fixed size needs is guessed at first, and then judged from a few rows.
constexpr size_t kLargestGuess = 2 << 20;
constexpr size_t kMostRowsSampled = 16;

bool is_dense(const ColumnSpec& spec) { return spec.width && !spec.feature_list; }

void join_string(Bytes value, Column& column) {
  column.text.append(value);
  push_offset(column.values, value.size());
}

// A part that is not inside its record is in a joined copy.
bool is_inside(Bytes part, Bytes record) {
  const auto offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(record.data());
  return offset < record.size();
}

}  // namespace

Decoder::Decoder(const Schema& schema)
    : schema_(schema), columns_(schema.columns().size()), slots_(schema.slot_count()) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnSpec& spec = schema.columns()[i];
    if (!spec.width) columns_[i].splits.push<int64_t>(0);
    if (spec.feature_list) columns_[i].steps.push<int64_t>(0);
    if (spec.joins_strings()) columns_[i].values.push<int64_t>(0);
  }
}

void Decoder::reserve(size_t rows, size_t bytes) {
  if (rows == 0 || borrows_) return;
  learns_pattern_ = rows >= kRowsWorthPattern;
  bytes_expected_ = bytes;
  rows_sampled_ = std::clamp<size_t>(rows / 32, 4, kMostRowsSampled);
  const size_t parts = std::max<size_t>(rows / rows_sampled_, 1);
  const size_t sharers = columns_.size() - std::ranges::count_if(schema_.columns(), is_dense);
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnSpec& spec = schema_.columns()[i];
    // A value takes at least a byte. Without a width, guess at an equal share of the record.
    const size_t most = spec.raw_size ? bytes / spec.raw_size : bytes;
    const size_t count = is_dense(spec)
                             ? std::min(*spec.width, most / rows + 1) * rows
                             : std::min(most / sharers / parts, kLargestGuess / spec.value_size());
    reserve_values(columns_[i].values, count * spec.value_size());
    if (!spec.width) columns_[i].splits.reserve(rows * sizeof(int64_t));
    if (spec.feature_list) columns_[i].steps.reserve(rows * sizeof(int64_t));
  }
}

// For a few records, an allocation for each column would take longer than decoding does.
void Decoder::reserve_values(Buffer& values, size_t size) {
  const size_t padded = (size + 15) / 16 * 16;
  const bool is_small = size <= kLargestUnowned && !values.data() && !Buffer::kAllocatesExactly;
  if (is_small && !small_columns_.data()) small_columns_.reserve(padded * columns_.size());
  if (is_small && padded <= small_columns_.room()) {
    values = Buffer::over({small_columns_.end(), padded});
    small_columns_.commit(padded);
  } else {
    values.reserve(size);
  }
}

// Growing step by step would copy the values several times, and leave blocks of sizes that the next
// decoder has no use for.
void Decoder::reserve_as_sampled() {
  if (bytes_added_ == 0 || bytes_added_ >= bytes_expected_) return;
  const double scale = 1.125 * bytes_expected_ / bytes_added_;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (is_dense(schema_.columns()[i])) continue;
    Buffer& values = columns_[i].values;
    const auto size = static_cast<size_t>(scale * values.size());
    if (size <= values.size() + values.room()) continue;
    Buffer larger(size);
    larger.append(values.bytes());
    values = std::move(larger);
  }
}

void Decoder::decode_into(size_t column, std::span<uint8_t> memory) {
  columns_[column].values = Buffer::over(memory);
}

void Decoder::add(Bytes record) {
  if (rows_ == rows_sampled_) reserve_as_sampled();
  bytes_added_ += record.size();
  record_ = record;
  KeyPattern::Fit fit = KeyPattern::Fit::kNone;
  try {
    if (learns_pattern_ && rows_ == 0) pattern_.emplace(record, schema_, columns_);
    if (pattern_) fit = pattern_->decode(record, rows_, slots_.data());
    // Whatever the pattern put in slots before it gave up, this finds again.
    if (fit == KeyPattern::Fit::kNone) {
      pattern_.reset();
      locate(record, kContextField, schema_.context_keys(), slots_.data());
    }
    if (schema_.reads_feature_lists()) {
      locate(record, kFeatureListsField, schema_.list_keys(),
             slots_.data() + schema_.context_keys().size());
    }
    if (schema_.is_exhaustive()) refuse_other_keys();
  } catch (const wire::Malformed& error) {
    throw malformed(error);
  }

  if (fit == KeyPattern::Fit::kWhole) {
    for (const Schema::Step step : pattern_->other_steps()) add_column(step);
  } else if (fit == KeyPattern::Fit::kKeys) {
    for (const Schema::Step step : schema_.steps()) {
      if (slots_[step.slot].row == rows_ || !pattern_->fills(step.column)) add_column(step);
    }
  } else {
    add_from_slots();
  }
  ++rows_;
}

void Decoder::add_from_slots() {
  add_scalars<append_one_int64>(Schema::kOneInt64);
  if (borrows_) [[unlikely]] {  // The shortcut would copy.
    for (const Schema::Step step : schema_.steps(Schema::kOneFloat)) add_column(step);
  } else {
    add_scalars<append_one_float>(Schema::kOneFloat);
  }
  add_scalars<append_one_string>(Schema::kOneString);
  for (const Schema::Step step : schema_.steps(Schema::kGeneral)) add_column(step);
}

void Decoder::add_in_place(std::span<uint8_t> record) {
  std::vector<size_t> counts_before(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) counts_before[i] = strings_in(i).size();
  add(record);
  const auto for_each_new_string = [&](auto visit) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      std::ranges::for_each(strings_in(i).subspan(counts_before[i]), visit);
    }
  };

  // The rest of the memory is as good as lost for as long as the string lives.
  const size_t most_of_record = record.size() - record.size() / 16;
  Bytes* large = nullptr;
  size_t total = 0;
  for_each_new_string([&](Bytes& string) {
    if (string.size() >= most_of_record && is_inside(string, record)) large = &string;
    total += string.size();
  });
  if (!large) return;

  uint8_t* end = joined_.emplace_back(total - large->size()).data();
  for_each_new_string([&](Bytes& string) {
    if (&string != large) string = {std::exchange(end, copy_bytes(string, end)), string.size()};
  });
  std::memmove(record.data(), large->data(), large->size());
  *large = record.first(large->size());
}

template <Decoder::Shortcut shortcut>
void Decoder::add_scalars(Schema::Path path) {
  // Locals, because the compiler must assume that any store of bytes changes the members.
  const Slot* slots = slots_.data();
  Column* columns = columns_.data();
  const size_t row = rows_;
  for (const Schema::Step step : schema_.steps(path)) {
    const Slot& slot = slots[step.slot];
    if (slot.row != row || !shortcut(slot.value, columns[step.column].values)) [[unlikely]] {
      add_column(step);
    }
  }
}

// Values are found first and decoded afterwards, since a later entry can replace an earlier one.
// Those of unwanted keys all go to one unused slot, which takes no branch.
[[gnu::flatten]] void Decoder::locate(Bytes record, uint32_t map_field, const KeyTable& keys,
                                      Slot* slots) {
  const size_t row = rows_;
  for_each_entry(record, map_field, joined_, [=, &keys](Entry entry) {
    Slot& slot = slots[keys.find_in_record(entry.key)];
    slot.value = entry.value;
    slot.row = row;
  });
}

void Decoder::refuse_other_keys() {
  const auto search = [&](uint32_t map_field, const KeyTable& keys) {
    for_each_entry(record_, map_field, joined_, [&](const Entry& entry) {
      if (entry.value.empty() || keys.find_in_record(entry.key) != KeyTable::kUnknown) return;
      ParseFailure failure("it is not in the schema");
      failure.key = as_text(entry.key);
      throw failure;
    });
  };
  const KeyTable& context_keys = schema_.context_keys();
  if (slots_[KeyTable::kUnknown].row == rows_) search(kContextField, context_keys);
  if (slots_[context_keys.size()].row == rows_) search(kFeatureListsField, schema_.list_keys());
}

void Decoder::add_column(Schema::Step step) {
  const ColumnSpec& spec = schema_.columns()[step.column];
  const Slot& slot = slots_[step.slot];
  Column& column = columns_[step.column];
  const auto in_column = [&](ParseFailure failure) {
    failure.key = spec.key;
    return failure;
  };
  try {
    const bool has_key = slot.row == rows_;
    bool is_present = has_key;
    if (has_key && spec.feature_list) {
      add_steps(spec, slot.value, column);
    } else if (has_key) {
      const auto [kind, list] = read_feature(slot.value, joined_);
      is_present = kind != Kind::kNone || !spec.no_kind_is_missing;
      if (is_present) add_list(spec, kind, list, column);
    }
    if (!is_present) add_missing(spec, has_key, column);
    if (spec.nullable) column.present.push(is_present);
  } catch (const ParseFailure& failure) {
    throw in_column(failure);
  } catch (const wire::Malformed& error) {
    throw in_column(malformed(error));
  } catch (const std::range_error& error) {
    throw in_column(ParseFailure(error.what()));
  }
}

void Decoder::add_steps(const ColumnSpec& spec, Bytes feature_list, Column& column) {
  size_t count = 0;
  if (spec.holds_int64s() && spec.width) {
    count = append_small_steps(feature_list, *spec.width, scratch_, column.values);
    if (count > 0) return push_offset(column.steps, count);
  }
  try {
    wire::for_each_delimited(feature_list, kStepField, [&](Bytes feature) {
      const auto [kind, list] = read_feature(feature, joined_);
      add_list(spec, kind, list, column);
      ++count;
    });
  } catch (const ParseFailure& failure) {
    throw ParseFailure("step " + to_string(count) + ": " + failure.what());
  }
  push_offset(column.steps, count);
}

[[gnu::always_inline]] inline void Decoder::add_list(const ColumnSpec& spec, Kind kind, Bytes list,
                                                     Column& column) {
  if (kind != spec.kind() && kind != Kind::kNone) refuse_kind(spec, kind);
  const size_t count =
      spec.holds_int64s() ? append_int64s(list, column.values) : append(spec, list, column);
  if (!spec.width) return push_offset(column.splits, count);
  if (count != *spec.width) refuse_count(spec, count);
}

size_t Decoder::append(const ColumnSpec& spec, Bytes list, Column& column) {
  if (spec.raw_size) return append_raw(spec, list, column);
  if (spec.views_strings()) return append_strings(list, column.values);
  if (spec.dtype == DType::kFloat32) {
    Bytes packed;
    if (borrows_ && !spec.feature_list && find_packed_floats({Kind::kFloat, list}, packed) &&
        try_borrow(packed, column)) {
      return packed.size() / sizeof(float);
    }
    return append_floats(list, column.values);
  }

  scratch_.clear();
  const size_t count = append_values({spec.kind(), list}, scratch_);
  if (spec.joins_strings()) {
    for (const Bytes value : scratch_.as<Bytes>()) join_string(value, column);
    return count;
  }
  uint8_t* out = column.values.reserve(count * spec.value_size());
  if (spec.kind() == Kind::kInt64) {
    convert(scratch_.as<const int64_t>(), spec.dtype, out);
  } else {
    convert(scratch_.as<const float>(), spec.dtype, out);
  }
  column.values.commit(count * spec.value_size());
  return count;
}

size_t Decoder::append_raw(const ColumnSpec& spec, Bytes list, Column& column) {
  scratch_.clear();
  const size_t strings = append_strings(list, scratch_);
  if (strings != 1) throw ParseFailure("expected 1 bytes value, found " + to_string(strings));
  const Bytes bytes = scratch_.as<Bytes>()[0];
  if (spec.width ? bytes.size() != *spec.width * spec.raw_size
                 : bytes.size() % spec.raw_size != 0) {
    refuse_size(spec, bytes);
  }
  if (spec.feature_list || !try_borrow(bytes, column)) column.values.append(bytes);
  return bytes.size() / spec.raw_size;
}

bool Decoder::try_borrow(Bytes values, Column& column) const {
  if (!borrows_ || !is_inside(values, record_)) return false;
  column.borrowed = values;
  return true;
}

void Decoder::add_missing(const ColumnSpec& spec, bool has_key, Column& column) {
  if (std::exchange(row_with_gap_, rows_) != rows_) refuse_other_message(record_);
  if (spec.required) {
    throw has_key ? ParseFailure("it is required, but its Feature has no kind")
                  : missing_key(spec, record_);
  }
  if (spec.feature_list) return push_offset(column.steps, 0);
  if (!spec.width) return push_offset(column.splits, 0);

  if (spec.joins_strings() || spec.views_strings()) {
    for (size_t i = 0; i < *spec.width; ++i) {
      const Bytes value =
          spec.default_strings.empty() ? Bytes{} : as_bytes(spec.default_strings[i]);
      spec.joins_strings() ? join_string(value, column) : column.values.push(value);
    }
  } else if (!spec.default_numbers.empty()) {
    column.values.append(as_bytes(spec.default_numbers));
  } else {
    const size_t size = *spec.width * spec.value_size();
    column.values.commit_to(std::fill_n(column.values.reserve(size), size, 0));
  }
}

}  // namespace tfrio::example
