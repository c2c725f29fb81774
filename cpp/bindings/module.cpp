#include <cstdlib>

#include "bindings/errors.h"

namespace {

// glibc returns large freed blocks to the kernel, so every batch would pay for its pages again.
// It stops doing so for sizes up to the largest block that it has seen freed; this shows it one,
// as any large NumPy temporary would. The block is never touched, so it costs no memory.
// The largest buffers need more than this, and have base/spare_blocks.h.
void keep_freed_batches_mapped() {
  void* volatile block = std::malloc(16 << 20);
  std::free(block);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using namespace tfrio::bindings;
  if (_import_array() < 0) throw py::error_already_set();
  keep_freed_batches_mapped();
  register_error_translation();
  bind_hooks(module);
  bind_pool(module);
  bind_checksums(module);
  bind_decoding(module);
  bind_schemaless(module);
  bind_tensor(module);
  bind_writing(module);
  bind_offsets(module);
  bind_records(module);
  bind_tables(module);
  bind_batches(module);
}
