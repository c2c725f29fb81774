#include "example/locate.h"

#include "example/message.h"

namespace tfrio::example {
namespace {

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

Locator::Map Locator::read_map(uint32_t map_field) const try {
  Map map(std::in_place);
  Joined joined;
  for_each_entry(record_, map_field, joined, [&](const Entry& entry) {
    std::optional<Bytes>& value = (*map)[as_text(entry.key)];
    value = entry.value.empty() ? record_.last(0) : entry.value;
    if (!joined.empty()) value.reset();
    joined.clear();
  });
  return map;
} catch (const wire::Malformed&) {
  return {};
}

std::optional<std::vector<int64_t>> Locator::locate(uint32_t map_field, Bytes key,
                                                    std::span<const uint32_t> path, Cut cut) {
  if (!maps_.contains(map_field)) maps_[map_field] = read_map(map_field);
  const Map& map = maps_[map_field];
  if (!map) return {};
  const auto entry = map->find(as_text(key));
  const std::optional<Bytes> value = entry == map->end() ? record_.first(0) : entry->second;
  if (!value) return {};
  Bytes run = *value;
  for (const uint32_t number : path) {
    if (!run.empty() && !is_one_field(run, number, run)) return {};
  }

  const uint8_t* in = run.data();
  const uint8_t* const end = in + run.size();
  std::vector<int64_t> bounds = {in - record_.data()};
  if (cut == Cut::kNowhere) return std::vector<int64_t>{bounds[0], end - record_.data()};
  while (in != end) {
    if (!skip_value(in, end, cut)) return {};
    bounds.push_back(in - record_.data());
  }
  return bounds;
}

}  // namespace tfrio::example
