#include "example/heads.h"

namespace tfrio::example {
namespace {

void append_header(uint32_t number, size_t body_size, std::string& out) {
  uint8_t header[1 + wire::kMaxVarintSize];
  out.append(as_text({header, wire::write_delimited(number, body_size, header)}));
}

}  // namespace

KeyHead::KeyHead(Bytes key) {
  append_header(kKeyField, key.size(), bytes_);
  bytes_.append(as_text(key)).push_back(wire::tag(kValueField, wire::kDelimited));

  const size_t word_size = std::min<size_t>(bytes_.size(), 8);
  uint8_t first[8] = {};
  std::memcpy(first + 8 - word_size, bytes_.data(), word_size);
  first_at_ = static_cast<ptrdiff_t>(word_size) - 8;
  first_ = load<uint64_t>(first);
  last_ = word_size < 8 ? first_ : load<uint64_t>(&bytes_[bytes_.size() - 8]);
  mask_ = ~uint64_t{0} << 8 * (8 - word_size);
}

ValuesHead::ValuesHead(Bytes key, Kind kind, size_t values_size) {
  const size_t list_size = wire::delimited_size(values_size);
  const size_t feature_size = wire::delimited_size(list_size);
  append_header(kEntryField, wire::delimited_size(key.size()) + wire::delimited_size(feature_size),
                bytes_);
  append_header(kKeyField, key.size(), bytes_);
  bytes_.append(as_text(key));
  append_header(kValueField, feature_size, bytes_);
  append_header(static_cast<uint32_t>(kind), list_size, bytes_);
  append_header(kValuesField, values_size, bytes_);

  size_ = bytes_.size();
  entry_size_ = size_ + values_size;
  first_ = load<uint64_t>(&bytes_[0]);
  last_ = load<uint64_t>(&bytes_[size_ - 8]);
  // The second byte is the entry's length. After a short key, the first word overlaps the last.
  lengths_in_first_ = 0x100 | (size_ < 16 ? kLengthsInLast << 8 * (size_ - 8) : 0);
  if (size_ <= 16) return;
  // The middle word ends before the first of the last word's lengths.
  middle_at_ = size_ - 13;
  middle_ = load<uint64_t>(&bytes_[middle_at_]);
}

}  // namespace tfrio::example
