// Encoding for Python, and the writer that threads share.
#include <atomic>
#include <mutex>
#include <thread>

#include "bindings/gatherer.h"
#include "record/block_writer.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;
using example::Encoder;

py::object encode(py::handle values, py::handle feature_lists) {
  Gatherer gatherer;
  Encoder encoder = gatherer.record(values, feature_lists);
  const size_t size = encoder.prepare(0);
  const Buffer buffer(size + Encoder::kSlack);
  encoder.write(buffer.data());
  return to_bytes({buffer.data(), size});
}

class Writer {
 public:
  explicit Writer(py::object sink) : sink_(std::move(sink)) {}

  uint64_t records_written() const { return records_written_; }

  void write(py::handle record) {
    if (PyUnicode_Check(record.ptr())) return write_payload(utf8_of(record));
    if (PyObject_CheckBuffer(record.ptr())) return write_payload(BytesView(record).bytes());
    if (!py::hasattr(record, "SerializeToString")) {
      throw py::type_error("a record must be bytes-like, a str or a protobuf message, not " +
                           type_name(record));
    }
    const py::object serialize = record.attr("SerializeToString");
    const py::tuple none;
    const py::dict options("deterministic"_a = true);
    const BytesView message(
        run_python([&] { return PyObject_Call(serialize.ptr(), none.ptr(), options.ptr()); }));
    write_payload(message.bytes());
  }

  void write_example(py::handle values, py::handle feature_lists) {
    Gatherer gatherer;
    Encoder encoder = gatherer.record(values, feature_lists);
    const Turn turn(*this);
    require_open();
    add(encoder, 0);
    if (blocks_.is_full()) drain();
  }

  void write_batch(py::handle columns, py::handle feature_lists) {
    Gatherer gatherer;
    Encoder encoder = gatherer.batch(columns, feature_lists);
    const Turn turn(*this);
    require_open();
    for (size_t row = 0; row < gatherer.rows();) {
      {
        const WithoutGil unlocked;
        while (row < gatherer.rows() && !blocks_.is_full()) add(encoder, row++);
      }
      if (blocks_.is_full()) drain();
    }
  }

  void flush(py::handle then) {
    const Turn turn(*this);
    require_open();
    drain();
    call_output(then);
  }

  void close(py::handle commit, py::handle abort) {
    if (!process_.is_current()) return;
    const Turn turn(*this);
    if (std::exchange(is_closed_, true)) return;
    if (!commit.is_none()) {
      try {
        require_sound();
        drain();
        call(commit);
        return;
      } catch (const std::exception&) {
        call(abort);
        throw;
      }
    }
    blocks_.take_block();
    call(abort);
  }

 private:
  // One thread's exclusive use of the writer. Whoever has it may need the GIL, so a thread that
  // has to wait for it lets go of the GIL first.
  class Turn {
   public:
    explicit Turn(Writer& writer) : writer_(writer) {
      if (!writer.process_.is_current()) {
        throw std::runtime_error(
            "this writer belongs to the parent process: open one after forking");
      }
      if (writer.user_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
        throw std::runtime_error("the writer was called from inside one of its own calls");
      }
      if (!writer.mutex_.try_lock()) {
        const WithoutGil unlocked;
        writer.mutex_.lock();
      }
      writer.user_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      writer_.user_.store({}, std::memory_order_relaxed);
      writer_.mutex_.unlock();
    }

   private:
    Writer& writer_;
  };

  void write_payload(Bytes payload) {
    const Turn turn(*this);
    require_open();
    {
      const WithoutGil unlocked(payload.size() >= record::BlockWriter::kBlockSize);
      blocks_.add(payload);
    }
    count_record();
    if (blocks_.is_full()) drain();
  }

  void add(Encoder& encoder, size_t row) {
    blocks_.add(encoder.prepare(row), Encoder::kSlack, [&](uint8_t* out) { encoder.write(out); });
    count_record();
  }

  // Only the thread whose turn it is counts, so this need not be one atomic step.
  void count_record() { records_written_.store(records_written_ + 1, std::memory_order_relaxed); }

  void drain() {
    if (!blocks_.is_empty()) call_output(sink_, to_array(blocks_.take_block(), NPY_UINT8));
  }

  // After a failure nobody knows how much was written, and more could follow half a record.
  template <typename... Arguments>
  void call_output(py::handle function, const Arguments&... arguments) {
    has_failed_ = true;
    call(function, arguments...);
    has_failed_ = false;
  }

  void require_open() const {
    if (is_closed_) throw py::value_error("the writer is closed");
    require_sound();
  }

  void require_sound() const {
    if (!has_failed_) return;
    PyErr_SetString(PyExc_OSError, "an earlier write failed, so the output is incomplete");
    throw py::error_already_set();
  }

  py::object sink_;
  record::BlockWriter blocks_;
  OwningProcess process_;
  std::mutex mutex_;
  std::atomic<std::thread::id> user_;
  std::atomic<uint64_t> records_written_ = 0;
  bool has_failed_ = false;
  bool is_closed_ = false;
};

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
  py::class_<Writer>(module, "Writer", py::custom_type_setup([](PyHeapTypeObject* type) {
                       type->ht_type.tp_methods = raw_methods;
                     }))
      .def(py::init<py::object>(), "sink"_a)
      .def_property_readonly("records_written", &Writer::records_written,
                             "The number of records that this writer has taken.")
      .def("_write_batch", &Writer::write_batch, "columns"_a, "feature_lists"_a = py::none())
      .def("_flush", &Writer::flush, "then"_a)
      .def("_close", &Writer::close, "commit"_a.none(), "abort"_a);
}

}  // namespace tfrio::bindings
