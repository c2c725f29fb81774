#include "bindings/gatherer.h"

#include <numpy/arrayscalars.h>
#include <pybind11/critical_section.h>

namespace tfrio::bindings {
namespace {

using example::DType;
using example::Kind;
using example::Values;

constexpr size_t kArenaBlockSize = 4096;

// A gatherer's memory grows with its record, so one that has had a large record is not kept. A row
// of a wide table must fit, since a new gatherer sorts the keys again.
constexpr size_t kLargestReused = 512 << 10;
thread_local std::unique_ptr<Gatherer> spare_gatherer;

bool is_sequence(py::handle object) {
  return PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr());
}

bool is_array(py::handle object, int fewest_axes) {
  return PyArray_CheckExact(object.ptr()) && PyArray_NDIM(as_array(object)) >= fewest_axes;
}

bool holds_objects(py::handle array) { return PyArray_TYPE(as_array(array)) == NPY_OBJECT; }

bool is_packed_array(py::handle object, int fewest_axes) {
  return is_array(object, fewest_axes) && !holds_objects(object);
}

int64_t int64_of(py::handle integer) {
  int overflow;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow) throw std::range_error("an integer does not fit in int64");
  return value;
}

[[noreturn]] void refuse_to_round(double value) {
  throw std::range_error(
      py::str("a FloatList holds float32, which would change {!r} to {!r}; store ids as integers "
              "(in pandas, a column with gaps needs the dtype Int64) and times as integers or by "
              "a float64 RawFeature, or accept the rounding with float32 values or a float32 spec")
          .format(value, double{static_cast<float>(value)}));
}

Values part_of(const Values& values, size_t start, size_t count) {
  return {values.data + start * size_of(values.dtype), count, values.dtype};
}

// A copy, which no other thread can change once it is checked.
std::vector<int64_t> checked_offsets(py::handle object, size_t limit) {
  std::vector<int64_t> offsets = int64_copy(object);
  if (offsets.empty() || offsets.front() < 0 || !std::ranges::is_sorted(offsets) ||
      static_cast<size_t>(offsets.back()) > limit) {
    throw std::range_error("its row splits must ascend and stay within its values");
  }
  return offsets;
}

}  // namespace

GatheredRecord::GatheredRecord(py::handle values, py::handle feature_lists, py::handle measured)
    : gatherer_(spare_gatherer ? std::move(spare_gatherer) : std::make_unique<Gatherer>()) {
  gatherer_->measured_ = measured;
  gatherer_->record(values, feature_lists);
}

GatheredRecord::~GatheredRecord() {
  if (encoder().size() > kLargestReused) return;
  gatherer_->clear();
  spare_gatherer = std::move(gatherer_);
}

void Gatherer::clear() {
  kept_.clear();
  if (arena_.size() > 1) arena_.resize(1);
  if (!arena_.empty()) arena_.front().clear();
}

void Gatherer::record(py::handle values, py::handle feature_lists) {
  gather(values, feature_lists, [this](py::handle object) {
    if (!column_->feature_list) {
      // A table's row has dozens of scalars. Inlined, each one's Values stays in registers.
      const bool may_be_scalar = !is_array(object, 0) && !is_sequence(object);
      if (const auto single = may_be_scalar ? single_value(object) : std::nullopt) {
        column_->flat = {single->data, 1, single->dtype};
      } else {
        column_->flat = values_of(object);
      }
      column_->width = column_->flat.count;
    } else if (is_packed_array(object, 1)) {
      add_flat(object, 1, PyArray_DIM(as_array(object), 0));
    } else {
      add_steps(object);
    }
  });
}

size_t Gatherer::batch(py::handle columns, py::handle feature_lists) {
  std::optional<size_t> before;
  gather(columns, feature_lists, [&](py::handle object) {
    const size_t rows = add_column(object);
    if (before.value_or(rows) != rows) {
      throw py::value_error(about("it has " + std::to_string(rows) + " records, but the columns " +
                                  "before it have " + std::to_string(*before)));
    }
    before = rows;
  });
  return before.value_or(0);
}

template <typename Fill>
void Gatherer::gather(py::handle context, py::handle feature_lists, Fill fill) {
  const auto gather_map = [&](py::handle mapping, bool is_feature_lists) {
    const size_t first = kept_.size();
    keep_items(mapping);
    for (size_t i = first, end = kept_.size(); i < end; i += 2) {
      const py::handle key = kept_[i], object = kept_[i + 1];
      if (!PyUnicode_Check(key.ptr())) {
        throw py::type_error("a feature's name must be a str, not " + type_name(key));
      }
      if (object.is_none()) continue;
      key_ = key;
      has_values_ = mixes_numbers_ = false;
      floats_ = {};
      column_ = &encoder_.add_column(as_text(utf8_of(key)), is_feature_lists);
      if (is_feature_lists) column_->steps.push_back(0);
      try {
        fill(object);
        if (column_->kind == Kind::kFloat) check_rounding();
      } catch (const std::range_error& error) {
        throw py::value_error(about(error.what()));
      } catch (const py::error_already_set& error) {
        if (!error.matches(PyExc_UnicodeEncodeError)) throw;
        throw py::value_error(about("a str with a lone surrogate has no UTF-8 form"));
      }
    }
  };
  encoder_.start();
  gather_map(context, false);
  if (!feature_lists.is_none()) gather_map(feature_lists, true);
  encoder_.finish(!feature_lists.is_none());
}

// Keeps each key and then its value, which so outlive whatever another thread does to the mapping.
void Gatherer::keep_items(py::handle mapping) {
  if (!PyDict_CheckExact(mapping.ptr())) {
    if (!py::hasattr(mapping, "keys")) {
      throw py::type_error("expected a dict from name to values, not " + type_name(mapping));
    }
    const py::dict items;
    if (parking_at_exit([&] { return PyDict_Update(items.ptr(), mapping.ptr()); }) != 0) {
      throw py::error_already_set();
    }
    return keep_items(items);
  }
  const py::scoped_critical_section unchanging(mapping);
  PyObject *key, *value;
  for (Py_ssize_t position = 0; PyDict_Next(mapping.ptr(), &position, &key, &value);) {
    kept_.push_back(py::reinterpret_borrow<py::object>(key));
    kept_.push_back(py::reinterpret_borrow<py::object>(value));
  }
}

// Returns the number of records.
size_t Gatherer::add_column(py::handle object, bool may_coerce) {
  if (is_packed_array(object, 1 + column_->feature_list)) {
    const npy_intp* shape = PyArray_DIMS(as_array(object));
    return add_flat(object, shape[0], column_->feature_list ? shape[1] : 1);
  }
  if (is_sequence(object) || (is_array(object, 1) && holds_objects(object))) {
    const std::span rows = items_of(object);
    column_->present.reserve(rows.size());
    column_->lists.reserve(rows.size());
    // An array keeps its shape in memory of its own, which is seldom in the cache.
    for (PyObject* row : rows) {
      if (PyArray_CheckExact(row)) __builtin_prefetch(PyArray_DIMS(as_array(row)));
    }
    for (PyObject* row : rows) add_row(row);
    return rows.size();
  }
  if (py::isinstance(object, hook(&Hooks::lists))) return add_lists_column(object);
  if (!may_coerce) throw py::type_error(about("a " + type_name(object) + " is not a column"));
  return add_column(
      coerce(column_->feature_list ? &Hooks::as_sequence_column : &Hooks::as_column, object),
      false);
}

// Divides the values evenly among `rows` records of `steps` lists each.
size_t Gatherer::add_flat(py::handle object, size_t rows, size_t steps) {
  column_->flat = values_of(object);
  column_->width = rows * steps == 0 ? 0 : column_->flat.count / (rows * steps);
  for (size_t row = 1; column_->feature_list && row <= rows; ++row) {
    column_->steps.push_back(row * steps);
  }
  return rows;
}

size_t Gatherer::add_lists_column(py::handle lists) {
  const py::handle values = keep(lists.attr("values"));
  const bool is_joined = py::isinstance(values, hook(&Hooks::strings));
  column_->flat = is_joined ? joined_strings(values) : values_of(values);
  column_->splits = checked_offsets(lists.attr("splits"), column_->flat.count);
  size_t rows = column_->splits.size() - 1;

  const py::object steps = lists.attr("steps");
  if (steps.is_none() == column_->feature_list) {
    throw py::value_error(about("a feature list needs steps, and a feature has none"));
  }
  if (column_->feature_list) {
    column_->steps = checked_offsets(steps, rows);
    rows = column_->steps.size() - 1;
  }
  if (const py::object present = lists.attr("present"); !present.is_none()) {
    const BytesView flags(present);
    if (flags.bytes().size() != rows) throw py::value_error(about("it needs a flag a record"));
    column_->present.assign(flags.bytes().begin(), flags.bytes().end());
  }
  return rows;
}

void Gatherer::add_row(py::handle object) {
  column_->present.push_back(!object.is_none());
  if (!object.is_none()) return column_->feature_list ? add_steps(object) : add_list(object);
  if (column_->feature_list) return column_->steps.push_back(column_->lists.size());
  column_->lists.emplace_back();
}

// Adds one record's feature list.
void Gatherer::add_steps(py::handle object, bool may_coerce) {
  if (is_packed_array(object, 1)) {
    const size_t steps = PyArray_DIM(as_array(object), 0);
    const Values all = values_of(object);
    const size_t width = steps == 0 ? 0 : all.count / steps;
    for (size_t i = 0; i < steps; ++i) column_->lists.push_back(part_of(all, i * width, width));
  } else if (is_sequence(object) || is_array(object, 1)) {
    for (PyObject* step : items_of(object)) add_list(step);
  } else if (may_coerce) {
    return add_steps(coerce(&Hooks::as_steps, object), false);
  } else {
    throw py::type_error(about("a " + type_name(object) + " is not a list of steps"));
  }
  column_->steps.push_back(column_->lists.size());
}

void Gatherer::add_list(py::handle object) {
  column_->lists.push_back(object.is_none() ? Values{} : values_of(object));
}

Values Gatherer::values_of(py::handle object, bool may_coerce) {
  std::optional<Values> values;
  if (is_array(object, 0)) {
    values = array_values(object);
  } else {
    values = is_sequence(object) ? scalar_values(items_of(object)) : single_value(object);
  }
  if (values) return *values;
  if (!may_coerce) throw py::type_error(about("cannot store a " + type_name(object)));
  return values_of(coerce(&Hooks::as_values, object), false);
}

std::optional<Values> Gatherer::array_values(py::handle object) {
  PyArrayObject* array = as_array(object);
  const std::optional<DType> dtype = core_dtype(PyArray_DESCR(array));
  if (!dtype || dtype == DType::kFloat16 || !PyArray_IS_C_CONTIGUOUS(array)) return std::nullopt;
  const size_t count = PyArray_SIZE(array);
  if (dtype == DType::kString) {
    if (count == 0) note_kind(Kind::kBytes, 0);
    return scalar_values(items_of(checked(PyArray_Ravel(array, NPY_CORDER))));
  }
  const Values values{static_cast<const uint8_t*>(PyArray_DATA(array)), count, *dtype};
  example::check_storable(values.data, count, *dtype);
  if (dtype == DType::kFloat64) floats_.add(values.data, count, *dtype);
  note_kind(kind_of(*dtype), count);
  return values;
}

// Nothing, unless all `objects` are scalars.
std::optional<Values> Gatherer::scalar_values(std::span<PyObject* const> objects) {
  if (objects.empty()) return Values{};
  scalars_.clear();
  bool has_floats = false;
  for (PyObject* object : objects) {
    const std::optional<Scalar> scalar = scalar_of(object);
    if (!scalar) return std::nullopt;
    note_kind(scalar->kind, 1);
    has_floats |= scalar->kind == Kind::kFloat;
    scalars_.push_back(*scalar);
  }

  const DType dtype = has_floats ? DType::kFloat32 : dtype_of(scalars_.front().kind);
  uint8_t* data = allocate(objects.size() * size_of(dtype));
  uint8_t* out = data;
  for (const Scalar& scalar : scalars_) {
    if (dtype == DType::kString) store(out, scalar.string);
    if (dtype == DType::kInt64) store(out, scalar.integer);
    if (has_floats && scalar.kind == Kind::kInt64) floats_.add(scalar.integer);
    if (has_floats) store<float>(out, scalar.kind == Kind::kFloat ? scalar.real : scalar.integer);
    out += size_of(dtype);
  }
  return Values{data, objects.size(), dtype};
}

[[gnu::always_inline]] inline std::optional<Values> Gatherer::single_value(py::handle object) {
  const std::optional<Scalar> scalar = scalar_of(object);
  if (!scalar) return std::nullopt;
  note_kind(scalar->kind, 1);
  const auto stored = [this](auto value, DType dtype) {
    uint8_t* data = allocate(sizeof value);
    store(data, value);
    return Values{data, 1, dtype};
  };
  if (scalar->kind == Kind::kInt64) return stored(scalar->integer, DType::kInt64);
  if (scalar->kind == Kind::kFloat) return stored(scalar->real, DType::kFloat32);
  return stored(scalar->string, DType::kString);
}

Values Gatherer::joined_strings(py::handle strings) {
  const BytesView text(strings.attr("data"));
  keep(py::reinterpret_borrow<py::object>(text.owner()));
  const std::vector<int64_t> offsets =
      checked_offsets(strings.attr("offsets"), text.bytes().size());
  const size_t count = offsets.size() - 1;
  uint8_t* data = allocate(count * sizeof(Bytes));
  for (size_t i = 0; i < count; ++i) {
    store(data + i * sizeof(Bytes), text.bytes().subspan(offsets[i], offsets[i + 1] - offsets[i]));
  }
  note_kind(Kind::kBytes, count);
  return {data, count, DType::kString};
}

[[gnu::always_inline]] inline std::optional<Gatherer::Scalar> Gatherer::scalar_of(
    py::handle handle) {
  PyObject* object = handle.ptr();
  const auto integer = [](int64_t value) { return Scalar{Kind::kInt64, value, 0, {}}; };
  const auto real = [this](double value) {
    floats_.add(value);
    return Scalar{Kind::kFloat, 0, static_cast<float>(value), {}};
  };
  const auto string = [](Bytes value) { return Scalar{Kind::kBytes, 0, 0, value}; };

  if (PyFloat_CheckExact(object)) return real(PyFloat_AS_DOUBLE(object));
  if (PyBytes_Check(object)) {
    return string(as_bytes({PyBytes_AS_STRING(object), static_cast<size_t>(Py_SIZE(object))}));
  }
  if (PyUnicode_Check(object)) return string(utf8_of(handle));
  if (PyLong_Check(object)) return integer(int64_of(object));
  if (Py_IS_TYPE(object, &PyLongArrType_Type)) return integer(PyArrayScalar_VAL(object, Long));
  if (Py_IS_TYPE(object, &PyFloatArrType_Type)) return real(PyArrayScalar_VAL(object, Float));
  if (PyFloat_Check(object)) return real(PyFloat_AS_DOUBLE(object));
  if (PyArray_IsScalar(object, Bool)) return integer(PyArrayScalar_VAL(object, Bool) != 0);
  if (PyArray_IsScalar(object, Integer) && !PyArray_IsScalar(object, Timedelta)) {
    return integer(int64_of(checked(PyNumber_Index(object))));
  }
  return std::nullopt;
}

// A column has one kind. Integers beside floats become floats, and an empty list has a say only
// where there are no values at all.
void Gatherer::note_kind(Kind kind, size_t count) {
  if (!has_values_) {
    column_->kind = kind;
    has_values_ = count > 0;
  } else if (count > 0 && kind != column_->kind) {
    if (kind == Kind::kBytes || column_->kind == Kind::kBytes) {
      throw py::type_error(about("it mixes strings and numbers"));
    }
    column_->kind = Kind::kFloat;
    mixes_numbers_ = true;
  }
}

// Refuses a float column that holds ids or times. Doubles were surveyed as they were gathered.
[[gnu::always_inline]] inline void Gatherer::check_rounding() {
  if (mixes_numbers_ || floats_.first_id_like()) [[unlikely]] {
    for (const Values& list : column_->lists) floats_.add(list.data, list.count, list.dtype);
  }
  if (floats_.has_fraction()) {
    if (measured_ && PySet_Add(measured_.ptr(), key_.ptr()) != 0) throw py::error_already_set();
  } else if (const std::optional<double> value = floats_.first_id_like()) {
    if (!measured_ || !measured_.contains(key_)) refuse_to_round(*value);
  }
}

py::handle Gatherer::coerce(py::handle Hooks::* function, py::handle object) {
  return keep(call(hook(function), key_, object));
}

// The items as they are now, kept alive whatever happens to the sequence.
std::span<PyObject* const> Gatherer::items_of(py::handle sequence) {
  PyObject* tuple = keep(checked(PySequence_Tuple(sequence.ptr()))).ptr();
  return {PySequence_Fast_ITEMS(tuple), static_cast<size_t>(PyTuple_GET_SIZE(tuple))};
}

[[gnu::always_inline]] inline uint8_t* Gatherer::allocate(size_t size) {
  size = (size + 7) & ~size_t{7};
  if (arena_.empty() || arena_.back().room() < size)
    arena_.emplace_back(std::max(size, kArenaBlockSize));
  uint8_t* start = arena_.back().end();
  arena_.back().commit(size);
  return start;
}

std::string Gatherer::about(const std::string& problem) const {
  return "feature " + py::repr(key_).cast<std::string>() + ": " + problem;
}

}  // namespace tfrio::bindings
