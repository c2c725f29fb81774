#include "bindings/pool.h"

#include <pybind11/chrono.h>

#include <thread>

namespace tfrio::bindings {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenInterruptChecks{50};

void submit_call(JobQueue& queue, py::object function, py::object item) {
  queue.core().submit(std::make_unique<PythonJob>(std::move(function), std::move(item)));
}

py::object next_result(JobQueue& queue) {
  if (queue.core().pending() == 0) throw py::index_error("no job is pending");
  const std::unique_ptr<pool::Job> job = queue.next();
  const auto* call = dynamic_cast<const PythonJob*>(job.get());
  if (!call) throw py::type_error("the oldest job is not a Python call");
  return call->result();
}

// A forked child leaks its parent's: destroying it would wait for threads that are not there.
std::shared_ptr<pool::Pool> new_pool() {
  return {new pool::Pool, [process = OwningProcess()](pool::Pool* pool) {
            if (process.is_current()) delete pool;
          }};
}

}  // namespace

void throw_system_exit() {
  PyErr_SetNone(PyExc_SystemExit);
  throw py::error_already_set();
}

void check_interrupt() {
  const WithGil gil;
  if (pool::is_stopping()) throw_system_exit();
  if (parking_at_exit(PyErr_CheckSignals) != 0) throw py::error_already_set();
}

JobQueue::~JobQueue() {
  if (is_orphaned()) {
    core_.release();
  } else {
    core().discard();
  }
}

pool::JobQueue& JobQueue::core() {
  if (!is_orphaned()) return **core_;
  throw std::runtime_error("this iterator's threads stayed in the parent process: start a new one");
}

std::unique_ptr<pool::Job> JobQueue::next() {
  for (;;) {
    check_interrupt();
    pool::JobQueue& queue = core();
    // A stopped queue plans no more, so nothing would come.
    if (queue.is_stopped() && queue.pending() == 0) throw_system_exit();
    const WithoutGil unlocked;
    if (std::unique_ptr<pool::Job> job = queue.next(kTimeBetweenInterruptChecks)) return job;
  }
}

void JobQueue::for_each(size_t count, const std::function<void(size_t)>& call) {
  using Clock = std::chrono::steady_clock;
  pool::JobQueue& queue = core();
  if (queue.pending() > 0) throw std::logic_error("for_each needs a queue with no pending jobs");
  const std::thread::id caller = std::this_thread::get_id();
  Clock::time_point next_check = Clock::now() + kTimeBetweenInterruptChecks;
  const WithoutGil unlocked;
  queue.for_each(count, [&](size_t number) {
    if (std::this_thread::get_id() == caller && Clock::now() > next_check) {
      check_interrupt();
      next_check = Clock::now() + kTimeBetweenInterruptChecks;
    }
    call(number);
  });
}

void JobQueue::use_pool(std::shared_ptr<pool::Pool> pool, size_t most_helpers) {
  has_helpers_ = true;
  core().use_pool(std::move(pool), most_helpers);
}

void JobQueue::stop() {
  if (!is_orphaned()) core().stop();
}

void JobQueue::await_helpers(std::chrono::milliseconds patience) {
  if (is_orphaned()) return;
  const WithoutGil unlocked;
  core().await_helpers(patience);
}

void PythonJob::run() {
  const WithGil gil;
  try {
    result_ = share(call(function_.get(), py::handle(item_.get())));
  } catch (const py::error_already_set& raised) {
    if (raised.matches(PyExc_Exception)) throw;
    throw pool::Interrupt{std::current_exception()};
  }
  item_.reset();
}

py::object PythonJob::result() const {
  if (error) std::rethrow_exception(error);
  return py::reinterpret_borrow<py::object>(result_.get());
}

void bind_pool(py::module_& module) {
  using namespace py::literals;
  py::class_<pool::Pool, std::shared_ptr<pool::Pool>>(module, "Pool")
      .def(py::init(&new_pool))
      .def("work", &pool::Pool::work, py::call_guard<WithoutGil>())
      .def("dismiss", &pool::Pool::dismiss);
  py::class_<JobQueue, std::shared_ptr<JobQueue>>(module, "JobQueue")
      .def(py::init())
      .def("submit", &submit_call, "function"_a, "item"_a)
      .def("next", &next_result)
      .def("__len__", [](JobQueue& queue) { return queue.core().pending(); })
      .def("use_pool", &JobQueue::use_pool, "pool"_a.none(false), "most_helpers"_a)
      .def("stop", &JobQueue::stop)
      .def("await_helpers", &JobQueue::await_helpers, "patience"_a);
  module.def("is_worker", &pool::is_worker);
  module.def("is_stopping", &pool::is_stopping);
}

}  // namespace tfrio::bindings
