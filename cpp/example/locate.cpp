#include "example/locate.h"

#include "example/message.h"

namespace tfrio::example {
namespace {

// Returns nothing if the entry's value is malformed, or comes in pieces.
std::optional<Bytes> find_value(Bytes record, uint32_t map_field, Bytes key) {
  std::optional<Bytes> found = record.first(0);
  Joined joined;
  try {
    for_each_entry(record, map_field, joined, [&](const Entry& entry) {
      if (as_text(entry.key) == as_text(key)) {
        found = entry.value.empty() ? record.last(0) : entry.value;
        if (!joined.empty()) found.reset();
      }
      joined.clear();
    });
  } catch (const wire::Malformed&) {
    found.reset();
  }
  return found;
}

// Moves `in` past one value, unless there is none.
bool skip_value(const uint8_t*& in, const uint8_t* end, Cut cut) {
  if (cut == Cut::kAtFields) {
    static_assert(kValuesField == kStepField);
    Bytes body;
    return wire::take_delimited(in, end, wire::tag(kValuesField, wire::kDelimited), body);
  }
  uint64_t value;
  in = wire::read_varint(in, end, value);
  return in != nullptr;
}

}  // namespace

std::optional<std::vector<int64_t>> locate(Bytes record, uint32_t map_field, Bytes key,
                                           std::span<const uint32_t> path, Cut cut) {
  const std::optional<Bytes> value = find_value(record, map_field, key);
  if (!value) return {};
  Bytes run = *value;
  for (const uint32_t number : path) {
    if (!run.empty() && !is_one_field(run, number, run)) return {};
  }

  const uint8_t* in = run.data();
  const uint8_t* const end = in + run.size();
  std::vector<int64_t> bounds = {in - record.data()};
  if (cut == Cut::kNowhere) return std::vector<int64_t>{bounds[0], end - record.data()};
  while (in != end) {
    if (!skip_value(in, end, cut)) return {};
    bounds.push_back(in - record.data());
  }
  return bounds;
}

}  // namespace tfrio::example
