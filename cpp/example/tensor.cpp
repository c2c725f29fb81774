#include "example/tensor.h"

#include <algorithm>

namespace tfrio::tensor {
namespace {

using wire::kDelimited;
using wire::kFixed32;
using wire::kFixed64;
using wire::kVarint;
using wire::tag;

// The fields of TensorProto, of its TensorShapeProto, and of that one's Dim.
enum : uint32_t { kDtype = 1, kShape = 2, kContent = 4 };
enum : uint32_t { kDim = 2, kUnknownRank = 3 };
enum : uint32_t { kDimSize = 1 };

constexpr size_t kMaxRank = 254;

constexpr Type kTypes[] = {
    {"float32", 'f', 4, 1, 5, kFixed32},
    {"float64", 'f', 8, 2, 6, kFixed64},
    {"int32", 'i', 4, 3, 7, kVarint},
    {"uint8", 'u', 1, 4, 7, kVarint},
    {"int16", 'i', 2, 5, 7, kVarint},
    {"int8", 'i', 1, 6, 7, kVarint},
    {"string", 'O', sizeof(void*), 7, 8, kDelimited},
    {"complex64", 'c', 8, 8, 9, kFixed32},
    {"int64", 'i', 8, 9, 10, kVarint},
    {"bool", 'b', 1, 10, 11, kVarint},
    {"uint16", 'u', 2, 17, 7, kVarint},
    {"complex128", 'c', 16, 18, 12, kFixed64},
    {"float16", 'f', 2, 19, 13, kVarint},
    {"uint32", 'u', 4, 22, 16, kVarint},
    {"uint64", 'u', 8, 23, 17, kVarint},
};

std::string describe(uint32_t code) {
  for (const Type& type : kTypes) {
    if (type.code == code) return std::string(type.name);
  }
  return code ? "TensorFlow's type " + std::to_string(code) : "no type";
}

std::string describe(std::span<const int64_t> shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return "shape [" + sizes + "]";
}

// Calls `visit` with the bytes of each listed string, or of each listed number as an array holds
// it. The halves of a complex number come one at a time.
template <typename Visit>
void for_each_listed(Bytes message, const Type& type, Visit visit) {
  const auto visit_varint = [&](uint64_t value) {
    if (type.kind == 'b') value = value != 0;
    visit(Bytes(reinterpret_cast<const uint8_t*>(&value), type.size));
  };
  const auto visit_packed = [&](Bytes run) {
    if (type.listed_as == kVarint) {
      for (const uint8_t* in = run.data(), *end = in + run.size(); in != end;) {
        uint64_t value;
        in = wire::read_varint(in, end, value);
        if (!in) throw wire::Malformed("a packed varint is unfinished or too long");
        visit_varint(value);
      }
      return;
    }
    const size_t width = type.listed_as == kFixed32 ? 4 : 8;
    if (run.size() % width) throw wire::Malformed("a packed run ends inside a number");
    for (size_t at = 0; at < run.size(); at += width) visit(run.subspan(at, width));
  };

  wire::FieldReader reader(message);
  for (wire::Field field; reader.next(field);) {
    if (field.tag == tag(type.list_field, type.listed_as)) {
      type.listed_as == kVarint ? visit_varint(field.value) : visit(field.bytes);
    } else if (field.tag == tag(type.list_field, kDelimited)) {
      visit_packed(field.bytes);
    }
  }
}

uint8_t* write_varint_field(uint32_t number, uint64_t value, uint8_t* out) {
  *out++ = static_cast<uint8_t>(tag(number, kVarint));
  return wire::write_varint(value, out);
}

// Like every proto3 default, a size of 0 is left out.
size_t dim_size(int64_t size) { return size ? 1 + wire::varint_size(size) : 0; }

}  // namespace

const Type* find_type(char kind, size_t size) {
  for (const Type& type : kTypes) {
    if (type.kind == kind && type.size == size) return &type;
  }
  return nullptr;
}

Reader::Reader(Bytes message, const Type& type) : message_(message), type_(type) {
  uint32_t code = 0;
  wire::FieldReader reader(message);
  for (wire::Field field; reader.next(field);) {
    if (field.tag == tag(kDtype, kVarint)) code = static_cast<uint32_t>(field.value);
    if (field.tag == tag(kShape, kDelimited)) read_shape(field.bytes);
    if (field.tag == tag(kContent, kDelimited)) content_ = field.bytes;
  }
  if (code != type.code) {
    throw Invalid("expected a tensor of " + describe(type.code) + ", found " + describe(code));
  }
  count_elements();
  if (count_) check_values_are_stored();
}

void Reader::read_shape(Bytes shape) {
  wire::FieldReader reader(shape);
  for (wire::Field field; reader.next(field);) {
    if (field.tag == tag(kUnknownRank, kVarint) && field.value) {
      throw Invalid("the tensor's rank is unknown");
    }
    if (field.tag != tag(kDim, kDelimited)) continue;
    if (shape_.size() == kMaxRank) throw Invalid("the tensor has too many axes");
    int64_t& size = shape_.emplace_back(0);
    wire::FieldReader dim(field.bytes);
    for (wire::Field inner; dim.next(inner);) {
      if (inner.tag == tag(kDimSize, kVarint)) size = static_cast<int64_t>(inner.value);
    }
  }
}

void Reader::count_elements() {
  // Even an empty array needs strides, so the other axes must not overflow either.
  auto bytes = static_cast<ptrdiff_t>(type_.size);
  for (const int64_t size : shape_) {
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      throw Invalid("no tensor can have " + describe(shape_));
    }
    count_ *= static_cast<size_t>(size);
  }
}

void Reader::check_values_are_stored() const {
  if (!content_.empty()) {
    // A string takes at least the byte that holds its length.
    const size_t needed = type_.is_string() ? count_ : count_ * type_.size;
    if (content_.size() == needed || (type_.is_string() && content_.size() > needed)) return;
    throw Invalid("expected " + std::to_string(needed) + " bytes for " + describe(shape_) +
                  ", found " + std::to_string(content_.size()));
  }
  size_t listed = 0;
  for_each_listed(message_, type_, [&](Bytes) { ++listed; });
  if (type_.kind == 'c') listed /= 2;
  if (listed < count_ && (count_ - listed) * type_.size > kMaxRepeatedBytes) {
    throw Invalid("expected " + std::to_string(count_) + " values for " + describe(shape_) +
                  ", found " + std::to_string(listed) + "; repeats of the last value may fill " +
                  std::to_string(kMaxRepeatedBytes >> 20) + " MiB at most");
  }
}

void Reader::read_numbers(uint8_t* out) const {
  const size_t size = count_ * type_.size;
  if (!size) return;
  if (!content_.empty()) {
    if (type_.kind == 'b' && std::ranges::max(content_) > 1) {
      throw Invalid("a bool is neither 0 nor 1");
    }
    copy_bytes(content_, out);
    return;
  }
  size_t filled = 0;
  for_each_listed(message_, type_, [&](Bytes number) {
    if (filled == size) return;
    copy_bytes(number, out + filled);
    filled += number.size();
  });
  filled -= filled % type_.size;  // Half of a complex number is none.
  if (!filled) {
    std::memset(out, 0, size);
    return;
  }
  for (; filled < size; filled += type_.size) {
    std::memcpy(out + filled, out + filled - type_.size, type_.size);
  }
}

std::vector<Bytes> Reader::read_strings() const {
  if (count_ && !content_.empty()) return split_content();
  std::vector<Bytes> strings;
  for_each_listed(message_, type_, [&](Bytes string) {
    if (strings.size() < count_) strings.push_back(string);
  });
  return strings;
}

// As `tensor_content`, strings are all of their lengths and then all of their bytes.
std::vector<Bytes> Reader::split_content() const {
  const Invalid mismatch("the lengths of the tensor's strings do not add up to its content");
  const uint8_t* in = content_.data();
  const uint8_t* const end = in + content_.size();
  std::vector<uint64_t> lengths(count_);
  for (uint64_t& length : lengths) {
    in = wire::read_varint(in, end, length);
    if (!in) throw mismatch;
  }
  std::vector<Bytes> strings;
  for (const uint64_t length : lengths) {
    if (length > static_cast<size_t>(end - in)) throw mismatch;
    strings.emplace_back(in, length);
    in += length;
  }
  if (in != end) throw mismatch;
  return strings;
}

Writer::Writer(const Type& type, std::span<const int64_t> shape, std::span<const Bytes> values)
    : values_field_(type.is_string() ? type.list_field : kContent) {
  if (std::ranges::count(shape, 0) == 0) values_ = values;
  size_t shape_size = 0;
  for (const int64_t size : shape) shape_size += wire::delimited_size(dim_size(size));

  header_.resize(1 + wire::varint_size(type.code) + wire::delimited_size(shape_size));
  uint8_t* out = write_varint_field(kDtype, type.code, header_.data());
  out = wire::write_delimited(kShape, shape_size, out);
  for (const int64_t size : shape) {
    out = wire::write_delimited(kDim, dim_size(size), out);
    if (size) out = write_varint_field(kDimSize, size, out);
  }
}

size_t Writer::size() const {
  size_t size = header_.size();
  for (const Bytes value : values_) size += wire::delimited_size(value.size());
  return size;
}

void Writer::write(uint8_t* out) const {
  out = copy_bytes(header_, out);
  for (const Bytes value : values_) {
    out = copy_bytes(value, wire::write_delimited(values_field_, value.size(), out));
  }
}

}  // namespace tfrio::tensor
