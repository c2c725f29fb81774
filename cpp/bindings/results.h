// Turns decoded columns into the Python objects that a caller gets.
#pragma once

#include <functional>

#include "bindings/arrays.h"
#include "bindings/errors.h"
#include "bindings/large_strings.h"

namespace tfrio::bindings {

// How a column is presented.
struct ColumnFormat {
  py::object label;
  py::object dtype;
  std::vector<npy_intp> shape;
};

struct CompiledSchema {
  example::Schema core;
  std::vector<ColumnFormat> formats;
  py::object finish;    // Or None.
  bool finish_is_slow;  // It works for long without the GIL, so it is worth running on workers.
  bool single;
};

class Results {
 public:
  using FindOrigin = std::function<Origin(size_t row)>;

  // The decoder, and the records that it views, must outlive this.
  Results(const CompiledSchema& schema, example::Decoder& decoder, FindOrigin find_origin);

  // `array` is what the column was decoded into, and is returned as it is.
  void use_array(size_t column, py::object array) { outputs_[column].array = std::move(array); }

  // What borrowed values keep alive.
  void use_record(py::handle owner) { record_ = owner; }

  // Where strings that are objects already are taken from. Each row can then be made only once.
  void use_strings(LargeStrings* strings) { strings_ = strings; }

  // For rows that were decoded on another thread, whose cache holds their strings.
  void prefetch_strings() { is_from_other_thread_ = true; }

  // The result for rows `begin` to `end`.
  py::object make(size_t begin, size_t end);

 private:
  struct Output {
    py::object array;
    py::object owner;  // Of the values, once an array views them.
  };

  py::object make_dense(size_t column, size_t begin, size_t end);
  py::object make_lists(size_t column, size_t begin, size_t end);
  py::object make_values(size_t column, size_t begin, size_t end, Shape shape);
  py::object make_string(size_t column, size_t index) const;
  py::object share(Buffer& buffer, py::object& owner, py::handle dtype, Shape shape, size_t begin,
                   size_t end) const;
  py::object finish(const py::dict& columns, size_t first_row, size_t rows) const;

  const CompiledSchema& schema_;
  std::vector<example::Column>& columns_;
  FindOrigin find_origin_;
  std::vector<Output> outputs_;
  py::handle record_;
  LargeStrings* strings_ = nullptr;
  bool is_from_other_thread_ = false;
};

}  // namespace tfrio::bindings
