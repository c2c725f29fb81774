// The messages of `tf.train` as stand-ins for protobuf's objects.
//
// A stand-in starts as the bytes that its constructor encoded. Any use but serializing it, or
// giving it to another constructor, parses them into a protobuf message: its target. From then on
// every call is forwarded to the target. proto/_stand_ins.py makes the classes.
#pragma once

#include <optional>
#include <vector>

#include "bindings/python.h"

namespace tfrio::bindings {

// A serialized message, which never changes. Parents share its large pieces instead of copying.
struct SerializedMessage {
  py::object pieces;  // One bytes object, or a list of them.
  size_t size = 0;
};

struct StandInClass;

struct MessageField {
  enum class Holds { kBytes, kFloats, kInt64s, kMessage, kMessages, kMap };

  py::object name;  // Interned.
  uint32_t number;
  Holds holds;
  const StandInClass* child;  // Null for scalars.
};

struct StandInClass {
  static constexpr size_t kMaxFields = 3;

  std::string name;                  // Python 3.10 does not copy it.
  py::object own;                    // The stand-in's class.
  py::object target;                 // Protobuf's class.
  std::vector<MessageField> fields;  // Those that the constructor encodes, in order of number.
  bool is_oneof;
};

// What `message`, a stand-in, holds now.
SerializedMessage serialize_stand_in(py::handle message);

// Whether `array` is of a class whose items are just the numbers in its memory.
bool is_plain_array(py::handle array);

// Encodes a constructor's keyword arguments: a tuple of `names`, and their `values`. It takes the
// usual values, which every version of protobuf treats alike. For others it returns nothing, having
// consumed none, so that protobuf can accept or refuse them.
std::optional<SerializedMessage> encode_message(const StandInClass& type, py::handle names,
                                                PyObject* const* values);

}  // namespace tfrio::bindings
