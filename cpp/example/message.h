// Reads the layers of an Example as protobuf would. Each layer has an inline path for the encoding
// that writers produce, and falls back on one for everything else that is valid. All throw
// wire::Malformed.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "example/format.h"
#include "wire/fields.h"

namespace tfrio::example {

// Protobuf merges a message that comes in several pieces, which is the same as joining their
// bytes. This holds the joined copies, for as long as views of them are in use.
using Joined = std::vector<Buffer>;

struct Entry {
  Bytes key;
  Bytes value;
};

struct List {
  Kind kind = Kind::kNone;
  Bytes body;
};

namespace detail {
Entry read_any_entry(Bytes entry, Joined& joined);
List read_any_feature(Bytes feature, Joined& joined);
size_t append_any_int64s(Bytes list, Buffer& out);
size_t append_any_floats(Bytes list, Buffer& out);
size_t append_varints(Bytes packed, Buffer& out);
}  // namespace detail

// True if `message` is exactly one delimited field `number`, in its usual encoding.
inline bool is_one_field(Bytes message, uint32_t number, Bytes& body) {
  const uint8_t* in = message.data();
  const uint8_t* end = in + message.size();
  return wire::take_delimited(in, end, wire::tag(number, wire::kDelimited), body) && in == end;
}

// This and read_feature unpack the fallback's result rather than return it, which would force the
// usual path's result out of registers too.
inline Entry read_entry(Bytes bytes, Joined& joined) {
  const uint8_t* in = bytes.data();
  const uint8_t* end = in + bytes.size();
  Bytes key;
  Bytes value;
  if (!wire::take_delimited(in, end, wire::tag(kKeyField, wire::kDelimited), key) ||
      !is_one_field({in, end}, kValueField, value)) [[unlikely]] {
    const Entry entry = detail::read_any_entry(bytes, joined);
    key = {entry.key.data(), entry.key.size()};
    value = {entry.value.data(), entry.value.size()};
  }
  return {key, value};
}

// Reads the map's next field if it is an entry of under 128 bytes, as those of scalars are.
inline bool take_short_entry(const uint8_t*& in, const uint8_t* end, Entry& entry) {
  constexpr uint32_t kTags =
      wire::tag(kEntryField, wire::kDelimited) | wire::tag(kKeyField, wire::kDelimited) << 16;
  if (end - in < 4) return false;
  const uint32_t head = load<uint32_t>(in);
  const ptrdiff_t size = head >> 8 & 0xff, key_size = head >> 24, value_size = size - key_size - 4;
  if ((head & 0x00ff80ff) != kTags || size > end - in - 2 || value_size < 0) return false;
  const uint8_t* const key_end = in + 4 + key_size;
  if (load<uint16_t>(key_end) != wire::short_header(kValueField, value_size)) return false;
  entry = {{in + 4, key_end}, {key_end + 2, static_cast<size_t>(value_size)}};
  in += 2 + size;
  return true;
}

// Calls `visit` with each Entry of the record's context or feature lists. A later one replaces an
// earlier one of the same key.
template <typename Visit>
inline void for_each_entry(Bytes record, uint32_t map_field, Joined& joined, Visit&& visit) {
  wire::for_each_delimited(record, map_field, [&](Bytes map) {
    const uint8_t* in = map.data();
    const uint8_t* const end = in + map.size();
    while (in != end) {
      Entry entry;
      while (take_short_entry(in, end, entry)) visit(entry);
      Bytes bytes;
      if (wire::take_next_delimited(in, end, kEntryField, bytes)) visit(read_entry(bytes, joined));
    }
  });
}

[[gnu::always_inline]] inline List read_feature(Bytes feature, Joined& joined) {
  const uint32_t number = feature.empty() ? 0 : feature[0] >> 3;
  Kind kind = static_cast<Kind>(number);
  Bytes body;
  if (number < 1 || number > 3 || !is_one_field(feature, number, body)) [[unlikely]] {
    const List list = detail::read_any_feature(feature, joined);
    kind = list.kind;
    body = {list.body.data(), list.body.size()};
  }
  return {kind, body};
}

// The bytes of a float list's values, if they stand in one run and so can be viewed in place.
inline bool find_packed_floats(const List& list, Bytes& packed) {
  return list.kind == Kind::kFloat && is_one_field(list.body, kValuesField, packed) &&
         packed.size() % sizeof(float) == 0;
}

// These append a list's values to `out`, which must hold only values of the same type, and return
// how many there were. They grow `out` only if the values do not fit, and may overwrite its room.

inline size_t append_packed_int64s(Bytes packed, Buffer& out) {
  const size_t room = out.room() / sizeof(int64_t);
  const size_t count = wire::decode_varints(packed, {reinterpret_cast<int64_t*>(out.end()), room});
  if (count > room) [[unlikely]] {
    return detail::append_varints(packed, out);
  }
  out.commit(count * sizeof(int64_t));
  return count;
}

inline size_t append_int64s(Bytes list, Buffer& out) {
  Bytes packed;
  if (!is_one_field(list, kValuesField, packed)) [[unlikely]] {
    return detail::append_any_int64s(list, out);
  }
  return append_packed_int64s(packed, out);
}

inline size_t append_floats(Bytes list, Buffer& out) {
  Bytes packed;
  if (!find_packed_floats({Kind::kFloat, list}, packed))
    return detail::append_any_floats(list, out);
  out.append(packed);
  return packed.size() / sizeof(float);
}

// Each value is a Bytes that views `list`.
inline size_t append_strings(Bytes list, Buffer& out) {
  size_t count = 0;
  wire::for_each_delimited(list, kValuesField, [&](Bytes value) {
    out.emplace<Bytes>(value.data(), value.size());
    ++count;
  });
  return count;
}

inline size_t append_values(const List& list, Buffer& out) {
  if (list.kind == Kind::kInt64) return append_int64s(list.body, out);
  return list.kind == Kind::kFloat ? append_floats(list.body, out) : append_strings(list.body, out);
}

}  // namespace tfrio::example
