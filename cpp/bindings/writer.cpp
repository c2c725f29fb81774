#include "bindings/writer.h"

#include "bindings/gatherer.h"
#include "bindings/held_signals.h"

namespace tfrio::bindings {

void Writer::write(py::handle record) {
  if (PyUnicode_Check(record.ptr())) return write_payload(utf8_of(record));
  if (PyObject_CheckBuffer(record.ptr())) return write_payload(BytesView(record).bytes());
  if (!py::hasattr(record, "SerializeToString")) {
    throw py::type_error("a record must be bytes-like, a str or a protobuf message, not " +
                         type_name(record));
  }
  const py::object serialize = record.attr("SerializeToString");
  const py::tuple none;
  const py::dict options(py::arg("deterministic") = true);
  const BytesView message(
      run_python([&] { return PyObject_Call(serialize.ptr(), none.ptr(), options.ptr()); }));
  write_payload(message.bytes());
}

void Writer::write_example(py::handle values, py::handle feature_lists) {
  GatheredRecord gathered(values, feature_lists, measured_);
  const auto turn = take_turn();
  require_open();
  block_.add(gathered.encoder(), 0);
  count_records(1);
  send_if_full();
}

void Writer::write_batch(py::handle columns, py::handle feature_lists) {
  Gatherer gatherer(measured_);
  const size_t rows = gatherer.batch(columns, feature_lists);
  const auto turn = take_turn();
  size_t row = 0;
  do {
    require_open();
    const size_t added = block_.add_rows(encoders_.get(), gatherer.encoder(), row, rows);
    count_records(added);
    row += added;
    send_if_full();
  } while (row < rows);
}

void Writer::flush() {
  const auto turn = take_turn();
  uninterrupted([this] {
    require_open();
    send();
    use_sink([this] { call(sink_.flush); });
  });
}

void Writer::close() {
  if (!process_.is_current()) return;
  const auto turn = take_turn();
  try {
    // An atomic output may take long to commit, and an interrupt leaves the earlier one whole.
    sink_.is_atomic ? commit() : uninterrupted([this] { commit(); });
  } catch (const std::exception&) {
    discard();
    throw;
  }
}

bool Writer::discard() {
  if (!process_.is_current()) return false;
  const auto turn = take_turn();
  bool was_open = false;
  uninterrupted([&] {
    was_open = !is_closed_.exchange(true);
    error_ = py::none();
    block_.clear();
    reuse_.reset();
    if (was_open) use_sink([this] { call(sink_.abort); });
  });
  return was_open;
}

bool Writer::closes_after(py::handle error) {
  if (sink_.is_atomic || health_ == Health::kFailed) return false;
  if (!process_.is_current()) return true;
  const auto turn = take_turn();
  if (!is_closed_) error_ = py::reinterpret_borrow<py::object>(error);
  return true;
}

void Writer::send_next_record() {
  const auto turn = take_turn();
  sends_next_record_ = true;
}

// Whoever has the writer may need the GIL, so a thread that has to wait lets go of the GIL first.
std::unique_lock<std::recursive_mutex> Writer::take_turn() {
  if (!process_.is_current()) {
    throw std::runtime_error("this writer belongs to the parent process: open one after forking");
  }
  std::unique_lock turn(mutex_, std::try_to_lock);
  if (!turn) {
    const WithoutGil unlocked;
    turn.lock();
  }
  if (is_in_sink_) throw std::runtime_error("the writer was called from inside its own output");
  return turn;
}

void Writer::write_payload(Bytes payload) {
  const auto turn = take_turn();
  require_open();
  {
    const WithoutGil unlocked(payload.size() >= record::BlockWriter::kBlockSize);
    block_.add(payload);
  }
  count_records(1);
  send_if_full();
}

void Writer::count_records(size_t count) {
  // Only the thread whose turn it is counts, so this need not be one atomic step.
  records_written_.store(records_written_ + count, std::memory_order_relaxed);
}

void Writer::send_if_full() {
  if (!block_.is_full() && !sends_next_record_) return;
  const uint64_t limit = record::ReadOptions{}.max_record_size;
  const size_t size = block_.size() > limit ? block_.largest_payload() : 0;
  uninterrupted([this] { send(); });
  if (size > limit &&
      PyErr_WarnFormat(PyExc_RuntimeWarning, 1,
                       "a record of %zu bytes was written, which readers refuse unless "
                       "they are given a max_record_size of at least that",
                       size) != 0) {
    throw py::error_already_set();
  }
}

void Writer::send() {
  if (block_.size() == 0) return;
  sends_next_record_ = false;
  use_sink([this] {
    if (const py::tuple parts = block_.take_parts(); !parts.empty()) call(sink_.write, parts);
  });
}

void Writer::commit() {
  if (is_closed_) return;
  require_sound();
  try {
    send();
    use_sink([this] { call(sink_.commit, std::exchange(error_, py::none())); });
  } catch (const py::error_already_set& interrupt) {
    if (sink_.is_atomic || health_ != Health::kInterrupted) throw;
    py::error_already_set cause = interrupt;
    py::raise_from(cause, PyExc_OSError, "closing was interrupted, so the output is incomplete");
    throw py::error_already_set();
  }
  is_closed_ = true;
  reuse_.reset();
}

template <typename Work>
void Writer::use_sink(Work work) {
  is_in_sink_ = true;
  try {
    work();
  } catch (const std::exception& error) {
    is_in_sink_ = false;
    const auto* raised = dynamic_cast<const py::error_already_set*>(&error);
    health_ = raised && !raised->matches(PyExc_Exception) ? Health::kInterrupted : Health::kFailed;
    throw;
  }
  is_in_sink_ = false;
}

// Python runs signal handlers between any two steps of the main thread, and the sink cannot go on
// from wherever one of them raises. So they run before `work` or after it. If both fail,
// the error of `work` wins, since it says that records were lost.
template <typename Work>
void Writer::uninterrupted(Work work) {
  const HeldSignals held(PyThread_get_thread_ident() == main_thread_);
  if (parking_at_exit(PyErr_CheckSignals) == 0) return work();
  const py::error_already_set interrupt;
  work();
  throw interrupt;
}

void Writer::require_open() const {
  if (is_closed_) throw py::value_error("the writer is closed");
  require_sound();
}

void Writer::require_sound() const {
  if (health_ == Health::kSound) return;
  PyErr_Format(PyExc_OSError, "an earlier write %s, so the output is incomplete",
               health_ == Health::kFailed ? "failed" : "was interrupted");
  throw py::error_already_set();
}

}  // namespace tfrio::bindings
