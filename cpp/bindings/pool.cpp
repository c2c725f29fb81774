#include "bindings/pool.h"

namespace tfrio::bindings {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenInterruptChecks{50};

void submit_call(Pool& pool, py::object function, py::object item) {
  pool.core().submit(std::make_unique<PythonJob>(std::move(function), std::move(item)));
}

py::object next_result(Pool& pool) {
  if (pool.core().pending() == 0) throw py::index_error("no job is pending");
  const std::unique_ptr<pool::Job> job = pool.next();
  const auto* call = dynamic_cast<const PythonJob*>(job.get());
  if (!call) throw py::type_error("the oldest job is not a Python call");
  return call->result();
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

Pool::~Pool() {
  if (is_orphaned()) core_.release();
}

pool::Pool& Pool::core() {
  if (!is_orphaned()) return *core_;
  throw std::runtime_error("this iterator's threads stayed in the parent process: start a new one");
}

std::unique_ptr<pool::Job> Pool::next() {
  for (;;) {
    if (has_lost_worker_) throw std::bad_alloc();
    check_interrupt();
    pool::Pool& pool = core();
    // A stopped pool plans no more, so nothing would come.
    if (pool.is_stopped() && pool.pending() == 0) throw_system_exit();
    const WithoutGil unlocked;
    if (std::unique_ptr<pool::Job> job = pool.next(kTimeBetweenInterruptChecks)) return job;
  }
}

void Pool::work() {
  const WithoutGil unlocked;
  try {
    core_->work();
  } catch (const std::bad_alloc&) {
    has_lost_worker_ = true;
    core_->stop();
  }
}

void Pool::stop() {
  if (!is_orphaned()) core_->stop();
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
  py::class_<Pool, std::shared_ptr<Pool>>(module, "Pool")
      .def(py::init())
      .def("submit", &submit_call, "function"_a, "item"_a)
      .def("next", &next_result)
      .def("__len__", [](Pool& pool) { return pool.core().pending(); })
      .def("expect_workers", &Pool::expect_workers)
      .def("work", &Pool::work)
      .def("stop", &Pool::stop);
  module.def("is_worker", &pool::is_worker);
  module.def("is_stopping", &pool::is_stopping);
}

}  // namespace tfrio::bindings
