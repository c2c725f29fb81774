#include "wire/fields.h"

namespace tfrio::wire {
namespace {

class Cursor {
 public:
  Cursor(const uint8_t* in, const uint8_t* end) : in_(in), end_(end) {}

  const uint8_t* position() const { return in_; }

  uint32_t read_tag() {
    const uint64_t value = varint();
    if (value >> 3 == 0 || value > UINT32_MAX) throw Malformed("a field number is out of range");
    return static_cast<uint32_t>(value);
  }

  void read_contents(Field& field, int depth) {
    switch (field.tag & 7) {
      case kVarint:
        field.value = varint();
        return;
      case kFixed64:
        field.bytes = take(8);
        return;
      case kDelimited:
        field.bytes = take(varint());
        return;
      case kGroupStart:
        skip_group(field.tag >> 3, depth + 1);
        return;
      case kFixed32:
        field.bytes = take(4);
        return;
      default:
        throw Malformed("a field has no valid wire type");
    }
  }

 private:
  uint64_t varint() {
    uint64_t value;
    in_ = read_varint(in_, end_, value);
    if (!in_) throw Malformed("a varint is unfinished or too long");
    return value;
  }

  Bytes take(uint64_t size) {
    if (size > static_cast<size_t>(end_ - in_)) throw Malformed("a field runs past its message");
    in_ += size;
    return {in_ - size, size};
  }

  void skip_group(uint32_t number, int depth) {
    if (depth > kMaxGroupDepth) throw Malformed("groups are nested more than 100 deep");
    for (Field field; (field.tag = read_tag()) != tag(number, kGroupEnd);) {
      read_contents(field, depth);
    }
  }

  const uint8_t* in_;
  const uint8_t* end_;
};

}  // namespace

const uint8_t* read_field(const uint8_t* in, const uint8_t* end, Field& field) {
  Cursor cursor(in, end);
  field.tag = cursor.read_tag();
  cursor.read_contents(field, 0);
  return cursor.position();
}

}  // namespace tfrio::wire
