// Gathers Python values into the encoder's columns. All checks happen here, before anything is
// encoded, so that a call that fails on its input writes nothing.
#pragma once

#include <memory>

#include "bindings/arrays.h"
#include "bindings/hooks.h"
#include "example/encoder.h"
#include "example/rounding.h"

namespace tfrio::bindings {

// It keeps alive all that its encoder's columns point to.
class Gatherer {
 public:
  // `measured` is null, or a writer's set of the keys that have held floats with a fraction. Those
  // are measurements, which may be rounded however large they are.
  explicit Gatherer(py::handle measured = {}) : measured_(measured) {}

  // `feature_lists` is None for Examples.
  void record(py::handle values, py::handle feature_lists);
  // Returns the number of records.
  size_t batch(py::handle columns, py::handle feature_lists);

  example::Encoder& encoder() { return encoder_; }

  // Lets go of the values, and keeps its memory for the next ones.
  void clear();

 private:
  friend class GatheredRecord;

  struct Scalar {
    example::Kind kind;
    int64_t integer;
    float real;
    Bytes string;
  };

  template <typename Fill>
  void gather(py::handle context, py::handle feature_lists, Fill fill);
  void keep_items(py::handle mapping);

  size_t add_column(py::handle object, bool may_coerce = true);
  size_t add_flat(py::handle object, size_t rows, size_t steps);
  size_t add_lists_column(py::handle lists);
  void add_row(py::handle object);
  void add_steps(py::handle object, bool may_coerce = true);
  void add_list(py::handle object);

  example::Values values_of(py::handle object, bool may_coerce = true);
  std::optional<example::Values> array_values(py::handle object);
  std::optional<example::Values> scalar_values(std::span<PyObject* const> objects);
  std::optional<example::Values> single_value(py::handle object);
  example::Values joined_strings(py::handle strings);
  std::optional<Scalar> scalar_of(py::handle object);
  void note_kind(example::Kind kind, size_t count);
  void check_rounding();

  py::handle keep(py::object object) { return kept_.emplace_back(std::move(object)); }
  py::handle coerce(py::handle Hooks::* function, py::handle object);
  std::span<PyObject* const> items_of(py::handle sequence);
  uint8_t* allocate(size_t size);
  std::string about(const std::string& problem) const;

  py::handle measured_;
  example::Encoder encoder_;
  std::vector<py::object> kept_;
  std::vector<Buffer> arena_;
  std::vector<Scalar> scalars_;

  // Of the column being gathered.
  example::InputColumn* column_ = nullptr;
  py::handle key_;
  bool has_values_ = false;
  bool mixes_numbers_ = false;
  example::FloatSurvey floats_;
};

// One record's values. Setting up a gatherer costs as much as using it, so a thread reuses its
// last.
class GatheredRecord {
 public:
  GatheredRecord(py::handle values, py::handle feature_lists, py::handle measured = {});
  ~GatheredRecord();

  example::Encoder& encoder() { return gatherer_->encoder(); }

 private:
  std::unique_ptr<Gatherer> gatherer_;
};

}  // namespace tfrio::bindings
