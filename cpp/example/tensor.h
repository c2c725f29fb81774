// TensorProto: a tensor with its type and shape, in one string.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "wire/fields.h"

namespace tfrio::tensor {

// A sound message that is not a tensor of the type asked for.
struct Invalid : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Type {
  std::string_view name;
  char kind;             // NumPy's letter for it.
  size_t size;           // Of an element in an array; for a string, of a pointer to it.
  uint32_t code;         // TensorFlow's DataType.
  uint32_t list_field;   // Lists the values of a message that has no `tensor_content`,
  wire::Type listed_as;  // each as one number of this type, or if complex as two.

  bool is_string() const { return kind == 'O'; }
};

// Returns null for a type that TensorFlow lacks.
const Type* find_type(char kind, size_t size);

// A message may list fewer values than its shape holds, and the last then repeats. This bounds the
// memory that such repeats take, or a few bytes could claim all there is.
inline constexpr size_t kMaxRepeatedBytes = 64 << 20;

// Checks a message, so that its shape is safe to allocate, and then reads its values. It views
// `message`, and throws Invalid or wire::Malformed.
class Reader {
 public:
  Reader(Bytes message, const Type& type);

  const std::vector<int64_t>& shape() const { return shape_; }
  size_t count() const { return count_; }

  // Fills `out`, which has room for count() numbers.
  void read_numbers(uint8_t* out) const;

  // Returns at most count() strings. The last stands for any that are missing; with none, all are
  // empty.
  std::vector<Bytes> read_strings() const;

 private:
  void read_shape(Bytes shape);
  void count_elements();
  void check_values_are_stored() const;
  std::vector<Bytes> split_content() const;

  Bytes message_;
  const Type& type_;
  std::vector<int64_t> shape_;
  size_t count_ = 1;
  Bytes content_;
};

// Lays out a message as TensorFlow does. `values` holds every string, or all numbers as one run.
class Writer {
 public:
  Writer(const Type& type, std::span<const int64_t> shape, std::span<const Bytes> values);

  size_t size() const;
  void write(uint8_t* out) const;

 private:
  std::vector<uint8_t> header_;
  uint32_t values_field_;
  std::span<const Bytes> values_;
};

}  // namespace tfrio::tensor
