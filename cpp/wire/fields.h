// Walks the fields of a protobuf message. Nothing here reads past the bytes that it was given.
#pragma once

#include <stdexcept>

#include "base/bytes.h"
#include "wire/varint.h"

namespace tfrio::wire {

// Bytes that are not a protobuf message.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum Type : uint32_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kGroupStart = 3,
  kGroupEnd = 4,
  kFixed32 = 5,
};

constexpr uint32_t tag(uint32_t number, Type type) { return number << 3 | type; }

inline constexpr int kMaxGroupDepth = 100;

struct Field {
  uint32_t tag;
  uint64_t value;  // Of a varint.
  Bytes bytes;     // Of a delimited or fixed-width field.
};

// Reads any field and returns its end, or throws Malformed. A group comes back with no contents.
const uint8_t* read_field(const uint8_t* in, const uint8_t* end, Field& field);

// Reads the delimited field at `in` if its tag is the one byte `expected`, as nearly all are.
// Otherwise, or if it is malformed, it returns false and leaves the field to read_field.
inline bool take_delimited(const uint8_t*& in, const uint8_t* end, uint32_t expected, Bytes& body) {
  if (end - in < 2 || in[0] != expected) [[unlikely]] {
    return false;
  }
  const uint8_t* start = in + 2;
  uint64_t size = in[1];
  if (size >= 0x80) [[unlikely]] {
    if (start != end && *start < 0x80) [[likely]] {
      size += (uint64_t{*start++} << 7) - 0x80;
    } else if (!(start = read_varint(in + 1, end, size))) {
      return false;
    }
  }
  if (size > static_cast<size_t>(end - start)) [[unlikely]] {
    return false;
  }
  body = {start, size};
  in = start + size;
  return true;
}

class FieldReader {
 public:
  explicit FieldReader(Bytes message) : in_(message.data()), end_(in_ + message.size()) {}

  // As read_field; returns false at the end of the message.
  bool next(Field& field) {
    if (in_ == end_) return false;
    in_ = read_field(in_, end_, field);
    return true;
  }

 private:
  const uint8_t* in_;
  const uint8_t* end_;
};

// Reads on to the next delimited field `number`, which must be below 16, and passes over all other
// fields. Returns false if the message ends first.
inline bool take_next_delimited(const uint8_t*& in, const uint8_t* end, uint32_t number,
                                Bytes& body) {
  while (in != end) {
    if (take_delimited(in, end, tag(number, kDelimited), body)) [[likely]] {
      return true;
    }
    Field field;
    in = read_field(in, end, field);
    if (field.tag != tag(number, kDelimited)) continue;
    body = {field.bytes.data(), field.bytes.size()};
    return true;
  }
  return false;
}

// Calls `visit` with the body of each such field.
template <typename Visit>
inline void for_each_delimited(Bytes message, uint32_t number, Visit&& visit) {
  const uint8_t* in = message.data();
  const uint8_t* end = in + message.size();
  for (Bytes body; take_next_delimited(in, end, number, body);) visit(body);
}

// The size of a delimited field with a one-byte tag.
constexpr size_t delimited_size(size_t body_size) {
  if (body_size >= 0x80) [[unlikely]] {
    return 1 + varint_size(body_size) + body_size;
  }
  return 2 + body_size;
}

// The tag and length of a delimited field of under 128 bytes.
constexpr uint16_t short_header(uint32_t number, size_t body_size) {
  return static_cast<uint16_t>(tag(number, kDelimited) | body_size << 8);
}

// Writes the tag and length of a delimited field, and returns where its body goes.
inline uint8_t* write_delimited(uint32_t number, size_t body_size, uint8_t* out) {
  *out++ = static_cast<uint8_t>(tag(number, kDelimited));
  if (body_size >= 0x80) [[unlikely]] {
    return write_varint(body_size, out);
  }
  *out = static_cast<uint8_t>(body_size);
  return out + 1;
}

}  // namespace tfrio::wire
