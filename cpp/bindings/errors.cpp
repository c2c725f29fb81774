#include "bindings/errors.h"

#include "pipeline/job.h"
#include "record/input.h"

namespace tfrio::bindings {
namespace {

void set_error(const py::object& error) { PyErr_SetObject(py::type::of(error).ptr(), error.ptr()); }

void set_parse_error(const example::ParseFailure& failure, const Origin& origin) {
  py::object keys = py::none();
  if (failure.keys_present) {
    py::list list;
    for (const std::string& key : *failure.keys_present) list.append(to_text(key));
    keys = list;
  }
  set_error(call(hook(&Hooks::parse_error), to_text(failure.what()),
                 origin.path ? to_text(*origin.path) : py::none(),
                 origin.number ? py::object(py::int_(*origin.number)) : py::none(),
                 failure.key ? to_text(*failure.key) : py::none(), keys));
}

// Lets an exception that is not the core's pass on.
void translate(std::exception_ptr exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const record::DataLoss& loss) {
    set_error(call(hook(&Hooks::data_loss_error), to_text(loss.what()), to_text(loss.path),
                   loss.number, loss.offset));
  } catch (const pipeline::RecordFailure& failure) {
    set_parse_error(failure, {&failure.path, failure.number});
  } catch (const example::ParseFailure& failure) {
    set_parse_error(failure, {});
  } catch (const record::FileError& error) {
    set_error(
        call(PyExc_OSError, error.code().value(), error.code().message(), to_text(error.path)));
  }
}

}  // namespace

void register_error_translation() { py::register_local_exception_translator(translate); }

void raise_current_exception() { py::detail::try_translate_exceptions(); }

void throw_parse_error(const example::ParseFailure& failure, const Origin& origin) {
  set_parse_error(failure, origin);
  throw py::error_already_set();
}

void report_damage(py::handle on_damage, const record::Damage& damage) {
  call(on_damage, call(hook(&Hooks::damage), to_text(damage.path), damage.start, damage.end,
                       to_text(damage.reason)));
}

}  // namespace tfrio::bindings
