#include "example/key_order.h"

namespace tfrio::example {

KeyOrder::KeyOrder(Bytes record, const KeyTable& keys) {
  Joined joined;
  for_each_entry(record, kContextField, joined, [&](const Entry& entry) {
    // An empty key's head would be too short to compare, so a record that has one is not followed.
    if (!entry.key.empty()) heads_.emplace_back(entry.key, keys.find_in_record(entry.key));
  });
}

KeyOrder::Head::Head(Bytes key, uint32_t key_number) : number(key_number) {
  static_assert(kLookBehind + 1 + 1 >= 8, "the word that ends with a short head must be readable");
  uint8_t header[1 + wire::kMaxVarintSize];
  bytes.assign(header, wire::write_delimited(kKeyField, key.size(), header));
  bytes.append(as_text(key)).push_back(wire::tag(kValueField, wire::kDelimited));

  const std::string padded = std::string(8, 0) + bytes;
  const size_t word_size = std::min<size_t>(bytes.size(), 8);
  first_at = static_cast<ptrdiff_t>(word_size) - 8;
  first = load<uint64_t>(padded.data() + word_size);
  last = load<uint64_t>(padded.data() + bytes.size());
  mask = ~uint64_t{0} << 8 * (8 - word_size);
}

}  // namespace tfrio::example
