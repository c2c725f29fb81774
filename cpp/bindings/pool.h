// The pool as Python holds it. Its workers are Python's threads, so they can call back into Python.
#pragma once

#include "bindings/python.h"
#include "pool/pool.h"

namespace tfrio::bindings {

class Pool {
 public:
  ~Pool();

  // Throws in a forked child, where the workers are gone and may have left the pool half changed.
  pool::Pool& core();

  // The oldest job. It needs the GIL, lets go of it while it waits, and notices interrupts.
  std::unique_ptr<pool::Job> next();

  void expect_workers() { has_workers_ = true; }
  void work();
  void stop();

 private:
  bool is_orphaned() const { return has_workers_ && !process_.is_current(); }

  std::unique_ptr<pool::Pool> core_ = std::make_unique<pool::Pool>();
  OwningProcess process_;
  std::atomic<bool> has_workers_ = false;
  std::atomic<bool> has_lost_worker_ = false;
};

// Calls a Python function with one argument.
class PythonJob final : public pool::Job {
 public:
  PythonJob(py::object function, py::object item)
      : function_(share(std::move(function))), item_(share(std::move(item))) {}

  void run() override;

  // Needs the GIL. Throws what the function raised.
  py::object result() const;

 private:
  SharedObject function_, item_, result_;
};

[[noreturn]] void throw_system_exit();

// Raises what a signal handler raises, or SystemExit on a worker whose pool has been stopped. It
// takes the GIL for itself.
void check_interrupt();

}  // namespace tfrio::bindings
