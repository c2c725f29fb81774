// Decoding a record with no schema: every key, as the array that its kind calls for.
#pragma once

#include "bindings/arrays.h"
#include "example/message.h"

namespace tfrio::bindings {

// Its methods throw example::ParseFailure.
class SchemalessDecoder {
 public:
  struct Options {
    py::handle view_owner;       // If set, packed floats view the record and keep this alive.
    bool keeps_no_kind = false;  // A Feature of no kind becomes None.
  };

  py::object example(Bytes record, const Options& options);
  py::object sequence_example(Bytes record, const Options& options);

 private:
  template <typename Decode>
  py::object decode_map(Bytes record, uint32_t map_field, Decode decode);
  py::object decode_feature(Bytes feature, const Options& options);
  py::object key_text(Bytes key);

  example::Joined joined_;
  Buffer scratch_;
};

}  // namespace tfrio::bindings
