// A queue of jobs as Python holds it. The pool's threads are Python's, so jobs can call Python.
#pragma once

#include "bindings/python.h"
#include "pool/pool.h"

namespace tfrio::bindings {

class JobQueue {
 public:
  ~JobQueue();

  // Throws in a forked child, where the helpers are gone and may have left the queue half changed.
  pool::JobQueue& core();

  // The oldest job. It needs the GIL, lets go of it while it waits, and notices interrupts.
  std::unique_ptr<pool::Job> next();

  // As the core's. It needs the GIL and lets go of it. Signal handlers run between the calls.
  void for_each(size_t count, const std::function<void(size_t)>& call);

  void use_pool(std::shared_ptr<pool::Pool> pool, size_t most_helpers);
  void stop();
  void await_helpers(std::chrono::milliseconds patience);

 private:
  bool is_orphaned() const { return has_helpers_ && !process_.is_current(); }

  using Core = std::shared_ptr<pool::JobQueue>;
  // Behind a pointer, so that a forked child can leak it.
  std::unique_ptr<Core> core_ = std::make_unique<Core>(std::make_shared<pool::JobQueue>());
  OwningProcess process_;
  std::atomic<bool> has_helpers_ = false;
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

// Raises what a signal handler raises, or SystemExit on a worker whose queue has been stopped. It
// takes the GIL for itself.
void check_interrupt();

}  // namespace tfrio::bindings
