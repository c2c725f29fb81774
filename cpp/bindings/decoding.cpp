// Compiling a schema, and parsing the records that a caller passes in.
#include "bindings/results.h"

namespace tfrio::bindings {
namespace {

using namespace py::literals;

// NumPy 1.26 allows 32 axes, and a batch takes one.
constexpr size_t kMostAxes = 31;

struct ColumnDefinition {
  example::ColumnSpec spec;
  ColumnFormat format;
};

size_t count_values(const std::vector<npy_intp>& shape) {
  if (shape.size() > kMostAxes) throw py::value_error("a shape may have at most 31 axes");
  size_t count = 1;
  for (const npy_intp length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count)) {
      throw py::value_error("a shape is negative or too large");
    }
  }
  return count;
}

void set_default(example::ColumnSpec& spec, py::handle dtype, py::handle values) {
  const py::object flat =
      py::module_::import("numpy").attr("asarray")(values, dtype).attr("ravel")();
  if (spec.kind() == example::Kind::kBytes && !spec.raw_size) {
    for (const py::handle value : flat)
      spec.default_strings.emplace_back(as_text(BytesView(value).bytes()));
  } else {
    spec.default_numbers = flat.attr("tobytes")().cast<std::string>();
  }
}

ColumnDefinition define_column(py::object label, py::str key, py::object dtype,
                               std::optional<std::vector<npy_intp>> shape,
                               py::handle default_values, bool required, bool feature_list,
                               bool raw, bool no_kind_is_missing, bool nullable) {
  if (!PyArray_DescrCheck(dtype.ptr())) throw py::type_error("dtype must be a NumPy dtype");
  auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  const std::optional<example::DType> known = core_dtype(descr);
  const bool is_plain =
      !PyDataType_REFCHK(descr) && !PyDataType_HASSUBARRAY(descr) && PyDataType_ELSIZE(descr) > 0;
  if (raw ? !is_plain : !known) {
    throw py::value_error("cannot decode into dtype " + py::str(dtype).cast<std::string>());
  }

  example::ColumnSpec spec;
  spec.key = from_text(key);
  spec.dtype = raw ? example::DType::kUInt8 : *known;
  spec.raw_size = raw ? PyDataType_ELSIZE(descr) : 0;
  if (shape) spec.width = count_values(*shape);
  spec.feature_list = feature_list;
  spec.required = required || (shape && !feature_list && !nullable && default_values.is_none());
  spec.no_kind_is_missing = no_kind_is_missing;
  spec.nullable = nullable;
  if (!default_values.is_none()) set_default(spec, dtype, default_values);
  return {std::move(spec), {label, dtype, shape.value_or(std::vector<npy_intp>{})}};
}

CompiledSchema compile(const std::vector<ColumnDefinition>& columns, py::object finish, bool single,
                       bool exhaustive, bool finish_is_slow) {
  std::vector<example::ColumnSpec> specs;
  std::vector<ColumnFormat> formats;
  for (const auto& [spec, format] : columns) {
    specs.push_back(spec);
    formats.push_back(format);
  }
  return {example::Schema(std::move(specs), exhaustive), std::move(formats), std::move(finish),
          finish_is_slow, single};
}

// Returns the column that `array` can receive `rows` records of.
size_t check_out(const CompiledSchema& schema, py::handle label, py::handle array, size_t rows) {
  const std::string name = "out[" + py::repr(label).cast<std::string>() + "]";
  const auto format = std::ranges::find_if(
      schema.formats, [&](const ColumnFormat& candidate) { return candidate.label.equal(label); });
  const size_t column = format - schema.formats.begin();
  const auto is_dense_numbers = [](const example::ColumnSpec& spec) {
    return spec.width && !spec.feature_list && !spec.nullable && !spec.views_strings();
  };
  if (format == schema.formats.end() || !is_dense_numbers(schema.core.columns()[column])) {
    throw py::value_error(name + " is not a numeric feature of fixed shape in the schema");
  }
  if (!PyArray_Check(array.ptr())) {
    throw py::type_error(name + " must be a NumPy array, not " + type_name(array));
  }

  std::vector<npy_intp> shape{static_cast<npy_intp>(rows)};
  shape.insert(shape.end(), format->shape.begin(), format->shape.end());
  PyArrayObject* out = as_array(array);
  const py::handle dtype(reinterpret_cast<PyObject*>(PyArray_DESCR(out)));
  if (!dtype.equal(format->dtype) ||
      !std::ranges::equal(Shape(PyArray_DIMS(out), PyArray_NDIM(out)), shape)) {
    throw py::value_error(
        py::str("{} must be {} of shape {}, not {} of shape {}")
            .format(name, format->dtype, py::tuple(py::cast(shape)), dtype, array.attr("shape")));
  }
  if (!PyArray_ISCARRAY(out))
    throw py::value_error(name + " must be writable, aligned and C-ordered");
  return column;
}

py::object parse(const CompiledSchema& schema, py::handle serialized, py::handle out) {
  if (schema.single) throw py::value_error("this schema is for single records");
  std::vector<BytesView> records;
  size_t bytes = 0;
  const py::tuple items = run_python([&] { return PySequence_Tuple(serialized.ptr()); });
  records.reserve(items.size());
  for (const py::handle record : items) bytes += records.emplace_back(record).bytes().size();

  example::Decoder decoder(schema.core);
  Results results(schema, decoder, [](size_t row) { return Origin{nullptr, row}; });
  if (!out.is_none()) {
    for (const auto [label, array] : py::dict(py::reinterpret_borrow<py::object>(out))) {
      const size_t column = check_out(schema, label, array, records.size());
      decoder.decode_into(column, {static_cast<uint8_t*>(PyArray_DATA(as_array(array))),
                                   static_cast<size_t>(PyArray_NBYTES(as_array(array)))});
      results.use_array(column, py::reinterpret_borrow<py::object>(array));
    }
  }
  try {
    const WithoutGil unlocked(bytes >= WithoutGil::kWorthwhileBytes);
    decoder.reserve(records.size(), bytes);
    for (const BytesView& record : records) decoder.add(record.bytes());
  } catch (const example::ParseFailure& failure) {
    throw_parse_error(failure, {nullptr, decoder.rows()});
  }
  return results.make(0, records.size());
}

py::object parse_one(const CompiledSchema& schema, py::handle serialized, bool copy) {
  const BytesView record(serialized);
  example::Decoder decoder(schema.core);
  if (!copy) decoder.borrow();
  {
    const WithoutGil unlocked(record.bytes().size() >= WithoutGil::kWorthwhileBytes);
    decoder.reserve(1, record.bytes().size());
    decoder.add(record.bytes());
  }
  Results results(schema, decoder, [](size_t) { return Origin{}; });
  results.use_record(record.owner());
  return results.make(0, 1);
}

}  // namespace

void bind_decoding(py::module_& module) {
  py::class_<ColumnDefinition>(module, "Column")
      .def(py::init(&define_column), "label"_a, "key"_a, "dtype"_a, py::kw_only(),
           "shape"_a = py::none(), "default"_a = py::none(), "required"_a = false,
           "feature_list"_a = false, "raw"_a = false, "no_kind_is_missing"_a = true,
           "nullable"_a = false);
  py::class_<CompiledSchema, std::shared_ptr<CompiledSchema>>(module, "Schema")
      .def(py::init(&compile), "columns"_a, "finish"_a = py::none(), py::kw_only(),
           "single"_a = false, "exhaustive"_a = false, "finish_is_slow"_a = false)
      .def("parse", &parse, "records"_a, "out"_a = py::none())
      .def("parse_one", &parse_one, "record"_a, "copy"_a = true);
}

}  // namespace tfrio::bindings
