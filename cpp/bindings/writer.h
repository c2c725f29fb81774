// The native half of a writer: it frames records into blocks, and hands those to a Python sink.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "bindings/python.h"
#include "bindings/shared_block.h"

namespace tfrio::bindings {

// Threads may share it. `_core.pyi` describes the methods.
class Writer {
 public:
  struct Sink {
    py::object write, flush, commit, abort;
    bool is_atomic;
  };

  Writer(Sink sink, std::shared_ptr<JobQueue> encoders, size_t threads, unsigned long main_thread)
      : sink_(std::move(sink)),
        encoders_(threads > 1 ? std::move(encoders) : nullptr),
        main_thread_(main_thread),
        block_(std::clamp<size_t>(threads, 1, kMostEncoders)) {}

  uint64_t records_written() const { return records_written_; }

  void write(py::handle record);
  void write_example(py::handle values, py::handle feature_lists);
  void write_batch(py::handle columns, py::handle feature_lists);
  void flush();
  void close();
  // Returns whether the writer was still open.
  bool discard();
  // Whether the writer should be closed after `error`, or else discarded. Closing passes it on.
  bool closes_after(py::handle error);
  void send_next_record();
  bool is_open() const { return process_.is_current() && !is_closed_; }

 private:
  // After a failure nobody knows how much was written, and more could follow half a record. An
  // interruption is a failure whose exception does not say that anything was lost.
  enum class Health { kSound, kFailed, kInterrupted };

  std::unique_lock<std::recursive_mutex> take_turn();
  void write_payload(Bytes payload);
  void count_records(size_t count);
  void send_if_full();
  void send();
  void commit();
  template <typename Work>
  void use_sink(Work work);
  template <typename Work>
  void uninterrupted(Work work);
  void require_open() const;
  void require_sound() const;

  // One thread writes a file, and so many keep it busy.
  static constexpr size_t kMostEncoders = 8;

  const Sink sink_;
  const std::shared_ptr<JobQueue> encoders_;
  const unsigned long main_thread_;
  const OwningProcess process_;
  const py::set measured_;  // See Gatherer.
  std::atomic<uint64_t> records_written_ = 0;
  std::atomic<Health> health_ = Health::kSound;
  std::atomic<bool> is_closed_ = false;

  // It is recursive so that a signal handler, which runs between blocks, may close the writer.
  std::recursive_mutex mutex_;
  std::optional<spare_blocks::User> reuse_{std::in_place};  // Until the writer is closed.
  SharedBlock block_;
  bool is_in_sink_ = false;
  bool sends_next_record_ = false;
  py::object error_ = py::none();
};

}  // namespace tfrio::bindings
