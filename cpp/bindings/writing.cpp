// Encoding and writing, for Python.
#include "bindings/gatherer.h"
#include "bindings/pool.h"
#include "bindings/writer.h"
#include "record/append.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;

py::object encode(py::handle values, py::handle feature_lists) {
  GatheredRecord gathered(values, feature_lists);
  const size_t size = gathered.encoder().prepare(0);
  const Buffer buffer(size + example::Encoder::kSlack);
  gathered.encoder().write(buffer.data());
  return to_bytes({buffer.data(), size});
}

py::tuple distribute_records(py::handle block, size_t first, size_t count) {
  if (first >= count) throw py::value_error("first must be less than count");
  const BytesView frames(block);
  std::vector<Buffer> parts(count);
  size_t next = first;
  const Bytes rest = record::for_each_frame(frames.bytes(), [&](Bytes frame) {
    parts[next].append(frame);
    next = next + 1 == count ? 0 : next + 1;
  });
  if (!rest.empty()) throw py::value_error("the block ends inside a record");
  py::list arrays;
  for (Buffer& part : parts) arrays.append(to_array(std::move(part), NPY_UINT8));
  return py::make_tuple(arrays, next);
}

// It borrows the descriptor, since on some mounts closing a duplicate uploads the whole file.
class AppendJob final : public pool::Job {
 public:
  AppendJob(int descriptor, const std::vector<py::object>& parts) : descriptor_(descriptor) {
    py::list owners;
    for (const py::object& part : parts) {
      const BytesView view(part);
      owners.append(view.owner());
      parts_.push_back(view.bytes());
    }
    owners_ = share(std::move(owners));
  }

  void run() override { error_number_ = record::append(descriptor_, parts_); }

  int error_number() const { return error_number_; }

 private:
  int descriptor_;
  SharedObject owners_;
  std::vector<Bytes> parts_;
  int error_number_ = 0;
};

void submit_append(JobQueue& queue, int descriptor, const std::vector<py::object>& parts) {
  queue.core().submit(std::make_unique<AppendJob>(descriptor, parts));
}

int await_append(JobQueue& queue) {
  if (queue.core().pending() == 0) throw py::index_error("no job is pending");
  const std::unique_ptr<pool::Job> job = queue.next();
  const auto* append = dynamic_cast<const AppendJob*>(job.get());
  if (!append) throw py::type_error("the oldest job does not append");
  return append->error_number();
}

std::unique_ptr<Writer> new_writer(py::object write, py::object flush, py::object commit,
                                   py::object abort, bool is_atomic,
                                   std::shared_ptr<JobQueue> encoders, size_t threads,
                                   unsigned long main_thread) {
  return std::make_unique<Writer>(Writer::Sink{write, flush, commit, abort, is_atomic},
                                  std::move(encoders), threads, main_thread);
}

// pybind11 would hand a method raw memory if a subclass's `__init__` has failed.
Writer& writer_of(py::handle self) {
  if (!py::isinstance<Writer>(self))
    throw py::type_error("expected a writer, not " + type_name(self));
  return native<Writer>(self.ptr());
}

template <typename Result, typename... Arguments>
auto on_writer(Result (Writer::*method)(Arguments...)) {
  return [method](py::handle self, Arguments... arguments) {
    return (writer_of(self).*method)(arguments...);
  };
}

// In Python, `__enter__` and `__exit__` could be interrupted before their first lines.
void leave_block(py::handle self, py::handle, py::handle error, py::handle) {
  Writer& writer = writer_of(self);
  if (PyErr_GivenExceptionMatches(error.ptr(), PyExc_GeneratorExit)) {
    call(self.attr("_drop"));  // Nothing has failed: the generator that holds it was dropped.
  } else if (error.is_none() || writer.closes_after(error)) {
    call(self.attr("close"));  // A subclass may have its own.
  } else {
    writer.discard();
  }
}

PyObject* raw_write(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* names) {
  return raw_call([&] {
    const bool is_named = names && PyTuple_GET_SIZE(names) > 0;
    if (count + (is_named ? PyTuple_GET_SIZE(names) : 0) != 1 ||
        (is_named && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "record") != 0)) {
      throw py::type_error("write() takes one argument, record");
    }
    native<Writer>(self).write(arguments[0]);
    return py::none();
  });
}

PyObject* raw_write_example(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return raw_call([&] {
    if (count != 1 && count != 2) throw py::type_error("expected one or two arguments");
    native<Writer>(self).write_example(arguments[0], count == 2 ? arguments[1] : Py_None);
    return py::none();
  });
}

PyMethodDef raw_methods[] = {
    {"write", as_c_function(raw_write), METH_FASTCALL | METH_KEYWORDS,
     "write($self, /, record)\n--\n\n"
     "Write one record: bytes, text as UTF-8, or a protobuf message."},
    {"_write_example", as_c_function(raw_write_example), METH_FASTCALL, nullptr},
    {},
};

}  // namespace

void bind_writing(py::module_& module) {
  module.def("encode", &encode, "values"_a, "feature_lists"_a = py::none());
  module.def("distribute_records", &distribute_records, "block"_a, "first"_a, "count"_a);
  module.def("submit_append", &submit_append, "queue"_a, "descriptor"_a, "parts"_a);
  module.def("await_append", &await_append, "queue"_a);
  py::class_<Writer>(module, "Writer", py::custom_type_setup([](PyHeapTypeObject* type) {
                       type->ht_type.tp_methods = raw_methods;
                     }))
      .def(py::init(&new_writer), "write"_a, "flush"_a, "commit"_a, "abort"_a, "is_atomic"_a,
           "encoders"_a, "threads"_a, "main_thread"_a)
      .def_property_readonly(
          "records_written", [](py::handle self) { return writer_of(self).records_written(); },
          "The number of records that this writer has taken.")
      .def("_write_batch", on_writer(&Writer::write_batch), "columns"_a,
           "feature_lists"_a = py::none())
      .def("flush", on_writer(&Writer::flush),
           "Publish the records so far. Those of an atomic, sharded or remote writer stay hidden.")
      .def("close", on_writer(&Writer::close),
           "Finish the output, or raise OSError if any of it was lost. A second call does nothing.")
      .def_property_readonly("_is_open", [](py::handle self) { return writer_of(self).is_open(); })
      .def("_send_next_record", on_writer(&Writer::send_next_record))
      .def("_discard", on_writer(&Writer::discard))
      .def("__enter__", [](py::object self) { return self; })
      .def("__exit__", &leave_block);
}

}  // namespace tfrio::bindings
