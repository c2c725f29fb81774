// Stand-ins: their classes, their constructors, and forwarding to their targets.
#include "bindings/messages.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>

namespace tfrio::bindings {
namespace {

using namespace py::literals;

struct StandIn {
  PyObject ob_base;
  // What the constructor encoded, if anything. It stays, as other threads may be reading it.
  PyObject* pieces;
  size_t size;
  std::atomic<PyObject*> target;  // Set once.
};

// It is filled while tfrio.proto is imported, and never freed.
struct StandInRegistry {
  py::object base;
  std::vector<std::unique_ptr<const StandInClass>> classes;
  std::deque<PyGetSetDef> getters;
  py::object unwrap_items = py::none();
  py::set array_classes;
  py::object no_bytes = py::bytes();
  py::object join = no_bytes.attr("join");
  py::object serialize = checked(PyUnicode_InternFromString("SerializeToString"));
  py::object parse = checked(PyUnicode_InternFromString("FromString"));
  py::object deterministic = py::make_tuple(checked(PyUnicode_InternFromString("deterministic")));
};
StandInRegistry* stand_ins = nullptr;

StandIn* as_stand_in(py::handle object) { return reinterpret_cast<StandIn*>(object.ptr()); }

PyTypeObject* as_type(py::handle type) { return reinterpret_cast<PyTypeObject*>(type.ptr()); }

const StandInClass* find_class(py::object StandInClass::* member, py::handle type) {
  for (const auto& one : stand_ins->classes) {
    if ((*one.*member).is(type)) return one.get();
  }
  return nullptr;
}

const StandInClass& stand_in_class(py::handle type) {
  if (const StandInClass* found = find_class(&StandInClass::own, type)) return *found;
  throw py::type_error("expected a class of tfrio.proto");
}

py::object new_stand_in(py::handle type) { return checked(PyType_GenericAlloc(as_type(type), 0)); }

void free_stand_in(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_XDECREF(as_stand_in(self)->pieces);
  Py_XDECREF(as_stand_in(self)->target.load());
  type->tp_free(self);
  Py_DECREF(type);
}

py::object joined(py::handle pieces) {
  if (PyBytes_Check(pieces.ptr())) return py::reinterpret_borrow<py::object>(pieces);
  return run_python([&] { return PyObject_CallOneArg(stand_ins->join.ptr(), pieces.ptr()); });
}

py::handle target_of(py::handle object) {
  StandIn* self = as_stand_in(object);
  PyObject* target = self->target.load();
  if (target) return target;
  PyObject* type = stand_in_class(py::type::handle_of(object)).target.ptr();
  const py::object serialized = self->pieces ? joined(self->pieces) : py::object();
  py::object made = run_python([&] {
    return serialized ? PyObject_CallMethodOneArg(type, stand_ins->parse.ptr(), serialized.ptr())
                      : PyObject_CallNoArgs(type);
  });
  // Another thread may have been quicker.
  return self->target.compare_exchange_strong(target, made.ptr()) ? made.release() : target;
}

// Replaces protobuf's messages, their containers and their classes with stand-ins.
py::object wrap_result(py::object value) {
  if (const StandInClass* found = find_class(&StandInClass::target, py::type::handle_of(value))) {
    py::object stand_in = new_stand_in(found->own);
    as_stand_in(stand_in)->target.store(value.release().ptr(), std::memory_order_relaxed);
    return stand_in;
  }
  if (PyList_CheckExact(value.ptr()) || PyTuple_CheckExact(value.ptr())) {
    py::list items;
    for (const py::handle item : value) {
      items.append(wrap_result(py::reinterpret_borrow<py::object>(item)));
    }
    return PyList_CheckExact(value.ptr()) ? py::object(items) : py::tuple(items);
  }
  const StandInClass* found =
      PyType_Check(value.ptr()) ? find_class(&StandInClass::target, value) : nullptr;
  return found ? found->own : value;
}

bool may_hold_stand_ins(PyObject* value) {
  if (PyArray_Check(value)) return PyArray_ISOBJECT(as_array(value));
  if (PyUnicode_Check(value) || PyObject_CheckBuffer(value)) return false;
  return Py_TYPE(value)->tp_iter || PySequence_Check(value);
}

// Replaces stand-ins with their targets.
py::object unwrap_argument(py::handle value) {
  if (Py_TYPE(value.ptr())->tp_base == as_type(stand_ins->base)) {
    return py::reinterpret_borrow<py::object>(target_of(value));
  }
  if (may_hold_stand_ins(value.ptr())) return call(stand_ins->unwrap_items, value);
  return py::reinterpret_borrow<py::object>(value);
}

size_t keyword_count(PyObject* names) { return names ? PyTuple_GET_SIZE(names) : 0; }

// Takes over the result of a C API call, or returns a null object if it failed. Every loop over a
// list ends in an IndexError, for which a C++ exception would be too slow.
template <typename Call>
py::object wrap_call(Call call) {
  PyObject* result = parking_at_exit(call);
  return result ? wrap_result(py::reinterpret_steal<py::object>(result)) : py::object();
}

py::object call_and_wrap(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* names) {
  return wrap_call([&] { return PyObject_Vectorcall(function, arguments, count, names); });
}

// Reading a message is mostly getting fields and items, so those two take the shortest way.
template <PyObject* (*get)(PyObject*, PyObject*)>
PyObject* forward_get(PyObject* self, PyObject* key) {
  return raw_call([&] {
    PyObject* target = target_of(self).ptr();
    return wrap_call([&] { return get(target, key); });
  });
}

PyObject* forward_field(PyObject* self, void* name) {
  return forward_get<PyObject_GetAttr>(self, static_cast<PyObject*>(name));
}

PyObject* forward_item(PyObject* self, Py_ssize_t index) {
  const auto key = py::reinterpret_steal<py::object>(PyLong_FromSsize_t(index));
  return key ? forward_get<PyObject_GetItem>(self, key.ptr()) : nullptr;
}

PyObject* forward_call(PyObject* function, PyObject* const* arguments, Py_ssize_t count,
                       PyObject* names) {
  return raw_call([&] {
    const size_t total = count + keyword_count(names);
    std::array<py::object, 3> few;
    std::vector<py::object> many(total > few.size() ? total : 0);
    py::object* unwrapped = many.empty() ? few.data() : many.data();
    for (size_t i = 0; i < total; ++i) unwrapped[i] = unwrap_argument(arguments[i]);
    static_assert(sizeof(py::object) == sizeof(PyObject*));
    return call_and_wrap(function, &unwrapped->ptr(), count, names);
  });
}

PyObject* construct_stand_in(PyObject* own, PyObject* const* arguments, size_t flagged_count,
                             PyObject* names) {
  return raw_call([&] {
    const Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    if (count == 0 && keyword_count(names) == 0) return new_stand_in(own);
    const StandInClass& type = stand_in_class(own);
    if (auto encoded = count == 0 ? encode_message(type, names, arguments) : std::nullopt) {
      py::object message = new_stand_in(own);
      as_stand_in(message)->pieces = encoded->pieces.release().ptr();
      as_stand_in(message)->size = encoded->size;
      return message;
    }
    // A long list of numbers is not worth searching for stand-ins.
    const bool holds_scalars = !type.fields.empty() && !type.fields[0].child;
    if (holds_scalars) return call_and_wrap(type.target.ptr(), arguments, count, names);
    return py::reinterpret_steal<py::object>(
        forward_call(type.target.ptr(), arguments, count, names));
  });
}

PyObject* serialize_to_string(PyObject* self, PyObject* const*, Py_ssize_t count, PyObject* names) {
  return raw_call([&] {
    if (count + keyword_count(names) > 1 ||
        (keyword_count(names) == 1 &&
         PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "deterministic") != 0)) {
      throw py::type_error("SerializeToString() takes one optional argument, deterministic");
    }
    return joined(serialize_stand_in(self).pieces);
  });
}

PyMethodDef message_methods[] = {
    {"SerializeToString", as_c_function(serialize_to_string), METH_FASTCALL | METH_KEYWORDS,
     "SerializeToString($self, /, deterministic=None)\n--\n\n"
     "Return the message's bytes, which are always deterministic."},
    {},
};

py::object new_class(const char* name, unsigned flags, std::vector<PyType_Slot> slots,
                     py::handle bases) {
  slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(free_stand_in)});
  slots.push_back({});
  PyType_Spec spec{name, sizeof(StandIn), 0, unsigned{Py_TPFLAGS_DEFAULT} | flags, slots.data()};
  return checked(PyType_FromSpecWithBases(&spec, bases.ptr()));
}

// `kind` names a member of MessageField::Holds.
MessageField described_field(const std::string& name, uint32_t number, const std::string& kind,
                             const py::object& child_class) {
  constexpr std::string_view kNames[] = {"bytes", "floats", "int64s", "message", "messages", "map"};
  const auto found = std::ranges::find(kNames, kind);
  if (found == std::end(kNames)) throw py::value_error("no field holds " + kind);
  return {checked(PyUnicode_InternFromString(name.c_str())), number,
          static_cast<MessageField::Holds>(found - kNames),
          child_class.is_none() ? nullptr : &stand_in_class(child_class)};
}

using FieldDescription = std::tuple<std::string, uint32_t, std::string, py::object>;

// A class statement would make one whose instances the garbage collector tracks, which is slower.
py::object make_stand_in_class(std::string name, py::type target, py::type base,
                               const std::vector<FieldDescription>& fields, bool is_oneof) {
  if (fields.size() > StandInClass::kMaxFields) {
    throw py::value_error("the message has too many fields");
  }
  auto type = std::make_unique<StandInClass>(
      StandInClass{std::move(name), {}, std::move(target), {}, is_oneof});
  for (const auto& field : fields) type->fields.push_back(std::apply(described_field, field));
  std::vector<PyType_Slot> slots{{Py_tp_new, reinterpret_cast<void*>(PyType_GenericNew)}};
  if (py::hasattr(type->target, stand_ins->serialize)) {
    slots.push_back({Py_tp_methods, message_methods});
  } else {
    slots.push_back({Py_mp_subscript, reinterpret_cast<void*>(forward_get<PyObject_GetItem>)});
    slots.push_back({Py_sq_item, reinterpret_cast<void*>(forward_item)});
  }
  type->own = new_class(type->name.c_str(), 0, slots, py::make_tuple(stand_ins->base, base));
  as_type(type->own)->tp_vectorcall = construct_stand_in;
  return stand_ins->classes.emplace_back(std::move(type))->own;
}

py::object forwarding(py::function function) {
  static PyMethodDef definition{"forward", as_c_function(forward_call),
                                METH_FASTCALL | METH_KEYWORDS, nullptr};
  const py::object forward = checked(PyCFunction_New(&definition, function.ptr()));
  return checked(PyInstanceMethod_New(forward.ptr()));
}

py::object forwarding_field(py::type own, const char* name) {
  py::object interned = checked(PyUnicode_InternFromString(name));
  PyGetSetDef& definition = stand_ins->getters.emplace_back();
  definition.name = as_text(utf8_of(interned)).data();
  definition.get = forward_field;
  definition.closure = interned.release().ptr();
  return checked(PyDescr_NewGetSet(as_type(stand_in_class(own).own), &definition));
}

PyMethodDef message_functions[] = {
    {"unwrap",
     [](PyObject*, PyObject* value) { return raw_call([=] { return unwrap_argument(value); }); },
     METH_O, "unwrap($module, value, /)\n--\n\n"},
    {},
};

}  // namespace

SerializedMessage serialize_stand_in(py::handle message) {
  const StandIn* self = as_stand_in(message);
  PyObject* const arguments[] = {self->target.load(), Py_True};
  if (!arguments[0]) {
    return {self->pieces ? py::reinterpret_borrow<py::object>(self->pieces) : stand_ins->no_bytes,
            self->size};
  }
  const py::bytes bytes = run_python([&] {
    return PyObject_VectorcallMethod(stand_ins->serialize.ptr(), arguments, 1,
                                     stand_ins->deterministic.ptr());
  });
  return {bytes, static_cast<size_t>(Py_SIZE(bytes.ptr()))};
}

bool is_plain_array(py::handle array) {
  return PyArray_CheckExact(array.ptr()) ||
         stand_ins->array_classes.contains(py::type::handle_of(array));
}

void bind_messages(py::module_& module) {
  stand_ins = new StandInRegistry;
  stand_ins->base = new_class("tfrio._core.StandIn",
                              Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, {}, {});
  module.def("stand_in_class", make_stand_in_class, "name"_a, "target"_a, "base"_a, "fields"_a,
             "is_oneof"_a);
  module.def("forwarding", forwarding, "function"_a);
  module.def("forwarding_field", forwarding_field, "stand_in"_a, "name"_a);
  module.def(
      "set_unwrap_hook", [](py::function hook) { stand_ins->unwrap_items = hook; }, "hook"_a);
  module.def(
      "add_plain_array_class", [](py::type type) { stand_ins->array_classes.add(type); },
      "subclass"_a);
  if (PyModule_AddFunctions(module.ptr(), message_functions) < 0) throw py::error_already_set();
}

}  // namespace tfrio::bindings
