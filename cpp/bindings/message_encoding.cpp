// The arguments of a message's constructor, as protobuf's deterministic serialization of them.
#include <algorithm>
#include <cmath>

#include "base/buffer.h"
#include "bindings/messages.h"
#include "example/format.h"

// After NumPy's main header.
#include <numpy/arrayscalars.h>

namespace tfrio::bindings {
namespace {

// Protobuf cannot parse a longer message.
constexpr size_t kMaxMessageSize = INT32_MAX;

// A buffer that starts on the stack.
struct StackBuffer {
  alignas(8) uint8_t memory[4096];
  Buffer buffer = Buffer::over(memory);
};

class MessageBuilder {
 public:
  void add_header(uint32_t number, size_t size) {
    Buffer& tail = tail_.buffer;
    tail.commit_to(wire::write_delimited(number, size, tail.reserve(1 + wire::kMaxVarintSize)));
  }

  void add_field(uint32_t number, Bytes body) {
    add_header(number, body.size());
    tail_.buffer.append(body);
  }

  void add_field(uint32_t number, py::handle pieces, size_t size) {
    add_header(number, size);
    if (PyBytes_Check(pieces.ptr())) return add_piece(pieces);
    for (const py::handle piece : py::reinterpret_borrow<py::list>(pieces)) add_piece(piece);
  }

  size_t size() const { return pieces_size_ + tail_.buffer.size(); }

  SerializedMessage finish() {
    if (!pieces_) return {to_bytes(tail_.buffer.bytes()), size()};
    end_tail();
    return {std::move(pieces_), pieces_size_};
  }

 private:
  // A shorter piece is quicker to copy than to share.
  static constexpr size_t kLeastShared = 8 << 10;

  void add_piece(py::handle piece) {
    const Bytes bytes = as_bytes({PyBytes_AS_STRING(piece.ptr()), size_t(Py_SIZE(piece.ptr()))});
    if (bytes.size() < kLeastShared || !PyBytes_CheckExact(piece.ptr())) {
      return tail_.buffer.append(bytes);
    }
    end_tail();
    push(piece);
  }

  void end_tail() {
    if (tail_.buffer.size() > 0) push(to_bytes(tail_.buffer.bytes()));
    tail_.buffer.clear();
  }

  void push(py::handle piece) {
    if (!pieces_) pieces_ = py::list();
    if (PyList_Append(pieces_.ptr(), piece.ptr()) < 0) throw py::error_already_set();
    pieces_size_ += Py_SIZE(piece.ptr());
  }

  py::object pieces_;
  size_t pieces_size_ = 0;
  StackBuffer tail_;
};

// Tells whether `values` is a list or a tuple, and `take` accepts each of its items.
template <typename Take>
bool takes_each_item(py::handle values, Take take) {
  if (!PyList_CheckExact(values.ptr()) && !PyTuple_CheckExact(values.ptr())) return false;
  const py::object items = kHasGil ? py::reinterpret_borrow<py::object>(values)
                                   : checked(PySequence_Tuple(values.ptr()));
  // `take` may run Python code, which may change the list.
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
    const auto item = py::reinterpret_borrow<py::object>(PySequence_Fast_GET_ITEM(items.ptr(), i));
    if (!take(item.ptr())) return false;
  }
  return true;
}

// Clears the error of a failed conversion, which protobuf will raise in its own way.
bool clear_conversion_error() {
  if (!PyErr_Occurred()) return false;
  if (!PyErr_ExceptionMatches(PyExc_Exception)) throw py::error_already_set();
  PyErr_Clear();
  return true;
}

// `values` as a contiguous vector of `type`, or a null object unless it is a vector that fits.
py::object vector_of(int type, py::handle values) {
  if (!PyArray_Check(values.ptr())) return {};
  PyArrayObject* array = as_array(values);
  if (PyArray_NDIM(array) != 1 || !PyArray_ISNUMBER(array) ||
      !PyArray_CanCastSafely(PyArray_TYPE(array), type) ||
      (type == NPY_INT64 && PyArray_ISBOOL(array)) || !is_plain_array(values)) {
    return {};
  }
  return run_python(
      [&] { return PyArray_FromArray(array, PyArray_DescrFromType(type), NPY_ARRAY_CARRAY_RO); });
}

template <typename T>
std::span<const T> vector_items(py::handle vector) {
  PyArrayObject* array = as_array(vector);
  return {static_cast<const T*>(PyArray_DATA(array)), static_cast<size_t>(PyArray_SIZE(array))};
}

bool pack_int64s(py::handle values, Buffer& packed) {
  const auto pack = [&](std::span<const int64_t> numbers) {
    uint8_t* out = packed.reserve(wire::encoding_room(numbers.size()));
    packed.commit_to(wire::encode_varints(numbers, out));
    return true;
  };
  if (const py::object vector = vector_of(NPY_INT64, values)) {
    return pack(vector_items<int64_t>(vector));
  }
  StackBuffer numbers;
  const bool is_taken = takes_each_item(values, [&](PyObject* item) {
    if (!PyLong_CheckExact(item) && !PyArray_IsScalar(item, Integer)) return false;
    const int64_t number = PyLong_AsLongLong(item);
    numbers.buffer.push(number);
    return number != -1 || !clear_conversion_error();
  });
  return is_taken && pack(numbers.buffer.as<int64_t>());
}

// Protobuf takes every number as a double, and that quiets a signalling NaN.
template <typename T>
void pack_floats(std::span<const T> numbers, Buffer& packed) {
  constexpr uint32_t kQuietBit = 1 << 22;
  uint8_t* out = packed.reserve(numbers.size() * sizeof(float));
  for (const T number : numbers) {
    const auto narrow = static_cast<float>(number);
    store(out, std::bit_cast<uint32_t>(narrow) | (std::isnan(narrow) ? kQuietBit : 0));
    out += sizeof(float);
  }
  packed.commit_to(out);
}

bool pack_floats(py::handle values, Buffer& packed) {
  if (const py::object floats = vector_of(NPY_FLOAT32, values)) {
    pack_floats(vector_items<float>(floats), packed);
    return true;
  }
  if (const py::object doubles = vector_of(NPY_FLOAT64, values)) {
    pack_floats(vector_items<double>(doubles), packed);
    return true;
  }
  return takes_each_item(values, [&](PyObject* item) {
    if (!PyFloat_CheckExact(item) && !PyLong_CheckExact(item) &&
        !PyArray_IsScalar(item, Floating) && !PyArray_IsScalar(item, Integer)) {
      return false;
    }
    const double number = PyFloat_AsDouble(item);
    packed.push(static_cast<float>(number));
    return number != -1 || !clear_conversion_error();
  });
}

bool add_numbers(const MessageField& field, py::handle values, MessageBuilder& message) {
  StackBuffer packed;
  const bool is_taken = field.holds == MessageField::Holds::kInt64s
                            ? pack_int64s(values, packed.buffer)
                            : pack_floats(values, packed.buffer);
  if (is_taken && packed.buffer.size() > 0) message.add_field(field.number, packed.buffer.bytes());
  return is_taken;
}

bool add_string(const MessageField& field, PyObject* string, MessageBuilder& message) {
  if (!PyBytes_Check(string)) return false;
  message.add_field(field.number, string, Py_SIZE(string));
  return true;
}

// Protobuf takes a dict of a message's fields in place of the message.
std::optional<SerializedMessage> serialize_child(const StandInClass& type, py::handle child) {
  if (py::type::handle_of(child).is(type.own)) return serialize_stand_in(child);
  if (!PyDict_CheckExact(child.ptr())) return {};
  const py::object dict = checked(PyDict_Copy(child.ptr()));
  const py::object values = checked(PyDict_Values(dict.ptr()));
  return encode_message(type, py::tuple(dict), PySequence_Fast_ITEMS(values.ptr()));
}

bool add_child(const MessageField& field, py::handle child, MessageBuilder& message) {
  const std::optional<SerializedMessage> serialized = serialize_child(*field.child, child);
  if (serialized) message.add_field(field.number, serialized->pieces, serialized->size);
  return serialized.has_value();
}

bool add_map(const MessageField& field, py::handle mapping, MessageBuilder& message) {
  if (!PyDict_Check(mapping.ptr())) return false;
  const py::object dict = kHasGil && PyDict_CheckExact(mapping.ptr())
                              ? py::reinterpret_borrow<py::object>(mapping)
                              : run_python([&] { return PyDict_Copy(mapping.ptr()); });
  // Serializing a child may run Python code, so the entries are held first.
  std::vector<py::object> held;
  std::vector<std::pair<std::string_view, py::handle>> entries;
  held.reserve(2 * py::len(dict));
  entries.reserve(py::len(dict));
  for (const auto [key, child] : py::reinterpret_borrow<py::dict>(dict)) {
    if (!PyUnicode_Check(key.ptr()) || !py::type::handle_of(child).is(field.child->own)) {
      return false;
    }
    held.push_back(py::reinterpret_borrow<py::object>(key));
    held.push_back(py::reinterpret_borrow<py::object>(child));
    Py_ssize_t size;
    const char* utf8 = PyUnicode_AsUTF8AndSize(key.ptr(), &size);
    if (!utf8) return !clear_conversion_error();
    entries.emplace_back(std::string_view(utf8, size), child);
  }
  std::ranges::sort(entries, example::key_comes_before, [](auto& entry) { return entry.first; });
  for (const auto& [key, child] : entries) {
    const SerializedMessage value = serialize_stand_in(child);
    message.add_header(field.number,
                       wire::delimited_size(key.size()) + wire::delimited_size(value.size));
    message.add_field(example::kKeyField, as_bytes(key));
    message.add_field(example::kValueField, value.pieces, value.size);
  }
  return true;
}

bool add_argument(const MessageField& field, py::handle value, MessageBuilder& message) {
  using Holds = MessageField::Holds;
  switch (field.holds) {
    case Holds::kBytes:
      return takes_each_item(value, [&](auto item) { return add_string(field, item, message); });
    case Holds::kFloats:
    case Holds::kInt64s:
      return add_numbers(field, value, message);
    case Holds::kMessage:
      return add_child(field, value, message);
    case Holds::kMessages:
      return takes_each_item(value, [&](auto item) { return add_child(field, item, message); });
    case Holds::kMap:
      return add_map(field, value, message);
  }
  return false;
}

const MessageField* find_field(const StandInClass& type, PyObject* name) {
  for (const MessageField& field : type.fields) {
    if (field.name.ptr() == name) return &field;
  }
  if (!PyUnicode_Check(name)) return nullptr;
  for (const MessageField& field : type.fields) {
    if (PyUnicode_Compare(field.name.ptr(), name) == 0) return &field;
  }
  return nullptr;
}

}  // namespace

std::optional<SerializedMessage> encode_message(const StandInClass& type, py::handle names,
                                                PyObject* const* values) {
  PyObject* by_field[StandInClass::kMaxFields] = {};
  size_t given = 0;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names.ptr()); ++i) {
    const MessageField* field = find_field(type, PyTuple_GET_ITEM(names.ptr(), i));
    if (!field) return {};
    if (values[i] == Py_None) continue;
    if (type.is_oneof && ++given > 1) return {};
    by_field[field - type.fields.data()] = values[i];
  }
  MessageBuilder message;
  for (size_t i = 0; i < type.fields.size(); ++i) {
    if (by_field[i] && !add_argument(type.fields[i], by_field[i], message)) return {};
  }
  if (message.size() > kMaxMessageSize) return {};
  return message.finish();
}

}  // namespace tfrio::bindings
