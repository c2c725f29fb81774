#include "record/nesting.h"

namespace tfrio::record {
namespace {

bool has_header_at(Bytes bytes, size_t offset) {
  return offset + kHeaderSize <= bytes.size() && header_is_sound(bytes.data() + offset);
}

// Where the records that start at `offset` stop following each other.
size_t end_of_chain(Bytes bytes, size_t offset) {
  while (offset + kFramingSize <= bytes.size() && has_header_at(bytes, offset)) {
    const uint64_t size = payload_size(bytes.data() + offset);
    if (size > bytes.size() - offset - kFramingSize) break;
    offset += size + kFramingSize;
  }
  return offset;
}

// Whether `start` begins a payload, or a value of a BytesList that lasts until `end` at least.
bool begins_value(Bytes bytes, size_t start, size_t end) {
  constexpr uint8_t kValueTag = 0x0a;
  constexpr size_t kLongestLength = 5;
  if (start <= kHeaderSize || bytes[start - 1] >= 0x80) return start == kHeaderSize;
  uint64_t length = bytes[start - 1];
  size_t tag = start - 2;
  for (; bytes[tag] >= 0x80 && start - tag <= kLongestLength; --tag) {
    length = length << 7 | (bytes[tag] & 0x7f);
  }
  return bytes[tag] == kValueTag && length >= end - start;
}

}  // namespace

std::optional<uint64_t> size_before_damage(const uint8_t* header) {
  uint8_t mended[kHeaderSize];
  for (size_t i = 0; i < kHeaderSize; ++i) {
    std::memcpy(mended, header, kHeaderSize);
    for (int tries = 1; tries < 256; ++tries) {
      ++mended[i];
      if (header_is_sound(mended)) return payload_size(mended);
    }
  }
  return std::nullopt;
}

Nesting find_nesting(Bytes bytes, bool is_end_of_input, std::optional<uint64_t> extent) {
  // If the header is lost, the payload's checksum can still show where the record ends.
  uint32_t crc = 0;
  size_t checked = kHeaderSize;
  const auto payload_ends_before = [&](size_t end) {
    if (end < checked + kFooterSize) return false;
    crc = crc32c::extend(crc, bytes.first(end - kFooterSize).subspan(checked));
    checked = end - kFooterSize;
    return crc32c::mask(crc) == load<uint32_t>(bytes.data() + checked);
  };

  size_t known = 0, end = 0;
  for (bool is_first = true; end < bytes.size(); is_first = false) {
    const size_t start = end + 1 + first_header(bytes.subspan(end + 1));
    if (!extent && payload_ends_before(start)) return {start, start};
    if (start == bytes.size() || (extent && start >= *extent)) return {known, start};
    end = end_of_chain(bytes, start);

    // A gap of four bytes between two records can only be the outer record's footer.
    const size_t after_footer = end + kFooterSize;
    const bool is_footer = has_header_at(bytes, after_footer) ||
                           (is_end_of_input && after_footer == bytes.size() && bytes.back() != 0);
    if (end > start && is_footer && (extent || is_first)) return {after_footer, end};
    if (!extent) continue;

    // A record that lost bytes claims its successors, but those go on past its claim or to the end.
    const bool is_last = is_end_of_input && end == bytes.size();
    if (end >= *extent || (is_last && !begins_value(bytes, start, end))) break;
    if (end > start) known = end;
  }
  return {known, end};
}

size_t first_header(Bytes bytes) {
  for (size_t i = 0; i + kHeaderSize <= bytes.size(); ++i) {
    const uint8_t* header = bytes.data() + i;
    const uint64_t size = payload_size(header);
    const bool is_zeros = size == 0 && load<uint32_t>(header + sizeof size) == 0;
    if (size < kImplausibleSize && !is_zeros && header_is_sound(header)) return i;
  }
  return bytes.size();
}

}  // namespace tfrio::record
