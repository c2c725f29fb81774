#include "bindings/errors.h"

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace tfrio::bindings;
  if (_import_array() < 0) throw py::error_already_set();
  register_error_translation();
  bind_hooks(module);
  bind_pool(module);
  bind_checksums(module);
  bind_decoding(module);
  bind_schemaless(module);
  bind_tensor(module);
  bind_writing(module);
  bind_offsets(module);
  bind_tables(module);
  bind_records(module);
  bind_batches(module);
  bind_inflating(module);
  bind_locating(module);
  bind_small_streams(module);
  bind_messages(module);
  bind_images(module);
}
