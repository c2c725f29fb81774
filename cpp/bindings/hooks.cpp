#include "bindings/hooks.h"

namespace tfrio::bindings {
namespace {

Hooks hooks;

template <py::handle Hooks::*... kMembers>
void set_hooks(std::conditional_t<true, py::object, decltype(kMembers)>... objects) {
  ((hooks.*kMembers = objects.release()), ...);
}

}  // namespace

py::handle hook(py::handle Hooks::* member) {
  if (!(hooks.*member)) throw std::logic_error("the package has not set one of the core's hooks");
  return hooks.*member;
}

void bind_hooks(py::module_& module) {
  using namespace py::literals;
  module.def("set_error_hooks",
             &set_hooks<&Hooks::parse_error, &Hooks::data_loss_error, &Hooks::damage,
                        &Hooks::stream_error, &Hooks::row_error>,
             "parse_error"_a, "data_loss_error"_a, "damage"_a, "stream_error"_a, "row_error"_a);
  module.def("set_column_hooks", &set_hooks<&Hooks::lists, &Hooks::strings>, "lists"_a,
             "strings"_a);
  module.def("set_coercion_hooks",
             &set_hooks<&Hooks::as_values, &Hooks::as_steps, &Hooks::as_column,
                        &Hooks::as_sequence_column>,
             "as_values"_a, "as_steps"_a, "as_column"_a, "as_sequence_column"_a);
}

}  // namespace tfrio::bindings
