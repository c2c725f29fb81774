#include "example/message.h"

#include <array>

namespace tfrio::example {
namespace {

// Collects the pieces of one message, and copies them only if there are several.
class SplitMessage {
 public:
  void add(Bytes piece) {
    if (whole_.empty()) {
      whole_ = piece;
      return;
    }
    if (copy_.size() == 0) {
      copy_.push(std::array<uint8_t, kLookBehind>{});
      append(whole_);
    }
    append(piece);
    whole_ = copy_.bytes().subspan(kLookBehind);
  }

  Bytes join(Joined& joined) {
    if (copy_.size() > 0) joined.push_back(std::move(copy_));
    return whole_;
  }

 private:
  // A piece that ends inside a field is malformed, even if the next would complete it.
  void append(Bytes piece) {
    wire::FieldReader reader(piece);
    for (wire::Field field; reader.next(field);) continue;
    copy_.append(piece);
  }

  Bytes whole_;
  Buffer copy_;
};

}  // namespace

namespace detail {

Entry read_any_entry(Bytes entry, Joined& joined) {
  Bytes key;
  SplitMessage value;
  wire::FieldReader reader(entry);
  for (wire::Field field; reader.next(field);) {
    if (field.tag == wire::tag(kKeyField, wire::kDelimited)) key = field.bytes;
    if (field.tag == wire::tag(kValueField, wire::kDelimited)) value.add(field.bytes);
  }
  return {key, value.join(joined)};
}

List read_any_feature(Bytes feature, Joined& joined) {
  Kind kind = Kind::kNone;
  SplitMessage body;
  wire::FieldReader reader(feature);
  for (wire::Field field; reader.next(field);) {
    const uint32_t number = field.tag >> 3;
    if (number > 3 || field.tag != wire::tag(number, wire::kDelimited)) continue;
    // The lists are a oneof: another kind replaces what came before, and the same kind adds to it.
    if (static_cast<Kind>(number) != kind) body = {};
    kind = static_cast<Kind>(number);
    body.add(field.bytes);
  }
  return {kind, body.join(joined)};
}

size_t append_varints(Bytes packed, Buffer& out) {
  // Counting first keeps memory in proportion to the values. It is checked again, because the
  // bytes may be a caller's, and another of its threads may be changing them.
  const size_t count = wire::decode_varints(packed, {});
  if (count != wire::kMalformed) {
    auto* values = reinterpret_cast<int64_t*>(out.reserve(count * sizeof(int64_t)));
    if (wire::decode_varints(packed, {values, count}) == count) {
      out.commit(count * sizeof(int64_t));
      return count;
    }
  }
  throw wire::Malformed("a varint is unfinished or too long");
}

size_t append_any_int64s(Bytes list, Buffer& out) {
  const size_t before = out.size();
  wire::FieldReader reader(list);
  for (wire::Field field; reader.next(field);) {
    if (field.tag == wire::tag(kValuesField, wire::kVarint)) out.push(field.value);
    if (field.tag == wire::tag(kValuesField, wire::kDelimited))
      append_packed_int64s(field.bytes, out);
  }
  return (out.size() - before) / sizeof(int64_t);
}

size_t append_any_floats(Bytes list, Buffer& out) {
  const size_t before = out.size();
  wire::FieldReader reader(list);
  for (wire::Field field; reader.next(field);) {
    if (field.tag != wire::tag(kValuesField, wire::kFixed32) &&
        field.tag != wire::tag(kValuesField, wire::kDelimited)) {
      continue;
    }
    if (field.bytes.size() % sizeof(float) != 0) throw wire::Malformed("a float is incomplete");
    out.append(field.bytes);
  }
  return (out.size() - before) / sizeof(float);
}

}  // namespace detail
}  // namespace tfrio::example
