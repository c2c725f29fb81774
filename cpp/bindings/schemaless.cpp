#include "bindings/schemaless.h"

#include "bindings/string_maker.h"
#include "crc32c/crc32c.h"
#include "example/decoder.h"
#include "example/rounding.h"

namespace tfrio::bindings {

using example::Kind;

py::object SchemalessDecoder::example(Bytes record, const Options& options) {
  example::refuse_other_message(record);
  py::object context = decode_map(record, example::kContextField,
                                  [&](Bytes feature) { return decode_feature(feature, options); });
  decode_map(record, example::kFeatureListsField, [](Bytes) -> py::object {
    throw example::ParseFailure(
        "it is a feature list, so this is a SequenceExample: use decode_sequence_example, or pass "
        "sequence_features");
  });
  return context;
}

py::object SchemalessDecoder::sequence_example(Bytes record, const Options& options) {
  example::refuse_other_message(record);
  const auto feature = [&](Bytes bytes) { return decode_feature(bytes, options); };
  const py::object context = decode_map(record, example::kContextField, feature);
  const py::object lists = decode_map(record, example::kFeatureListsField, [&](Bytes feature_list) {
    py::list steps;
    wire::for_each_delimited(feature_list, example::kStepField,
                             [&](Bytes step) { steps.append(feature(step)); });
    return steps;
  });
  return py::make_tuple(context, lists);
}

template <typename Decode>
py::object SchemalessDecoder::decode_map(Bytes record, uint32_t map_field, Decode decode) {
  py::dict map;
  std::optional<Bytes> key;  // Of the entry being decoded.
  const auto in_entry = [&](example::ParseFailure failure) {
    if (key) failure.key = as_text(*key);
    return failure;
  };
  joined_.clear();
  try {
    example::for_each_entry(record, map_field, joined_, [&](const example::Entry& entry) {
      key = entry.key;
      const py::object value = decode(entry.value);
      if (PyDict_SetItem(map.ptr(), key_text(entry.key).ptr(), value.ptr()) != 0) {
        throw py::error_already_set();
      }
      key.reset();
    });
  } catch (const wire::Malformed& error) {
    throw in_entry(example::malformed(error));
  } catch (const example::ParseFailure& failure) {
    throw in_entry(failure);
  }
  return map;
}

py::object SchemalessDecoder::decode_feature(Bytes feature, const Options& options) {
  const example::List list = example::read_feature(feature, joined_);
  if (list.kind == Kind::kNone && options.keeps_no_kind) return py::none();

  if (Bytes packed; example::find_packed_floats(list, packed)) {
    const npy_intp length = packed.size() / sizeof(float);
    const py::object dtype = numpy_dtype(NPY_FLOAT32);
    // Once anything has been joined, the floats may be in that copy rather than in the record.
    return options.view_owner && joined_.empty()
               ? view_array(dtype, {&length, 1}, packed.data(), options.view_owner, false)
               : copy_array(dtype, {&length, 1}, packed.data());
  }
  scratch_.clear();
  const npy_intp length = example::append_values(list, scratch_);
  if (list.kind == Kind::kBytes) {
    const std::span strings = scratch_.as<const Bytes>();
    return object_array({&length, 1}, length, [&](size_t i) { return to_bytes(strings[i]); });
  }
  return copy_array(numpy_dtype(list.kind == Kind::kInt64 ? NPY_INT64 : NPY_FLOAT32), {&length, 1},
                    scratch_.data());
}

// Records repeat their keys, so the strings are kept: that saves making and hashing them each time.
// Only the GIL makes that safe.
py::object SchemalessDecoder::key_text(Bytes key) {
  constexpr size_t kLongestKept = 128;
  static PyObject* kept[1024];
  if (!kHasGil || key.size() > kLongestKept) return to_text(as_text(key));
  PyObject*& slot = kept[crc32c::of(key) % std::size(kept)];
  if (slot && as_text(key) == std::string_view(static_cast<const char*>(PyUnicode_DATA(slot)),
                                               PyUnicode_GET_LENGTH(slot))) {
    return py::reinterpret_borrow<py::object>(slot);
  }
  py::object text = to_text(as_text(key));
  if (PyUnicode_IS_ASCII(text.ptr())) Py_XSETREF(slot, text.inc_ref().ptr());
  return text;
}

void bind_schemaless(py::module_& module) {
  module.def(
      "decode_example",
      [](py::handle record, bool copy) {
        const BytesView view(record);
        return SchemalessDecoder().example(view.bytes(), {copy ? py::handle() : view.owner()});
      },
      py::arg("record"), py::kw_only(), py::arg("copy") = true,
      "Decode an Example with no schema, into 1-D int64, float32 or object arrays.\n\n"
      "With copy=False, packed floats are read-only views of the record.");
  module.def(
      "decode_sequence_example",
      [](py::handle record) {
        return SchemalessDecoder().sequence_example(BytesView(record).bytes(), {});
      },
      py::arg("record"),
      "Decode a SequenceExample with no schema, into its context and its feature lists.");
  module.def("decode_with_kinds", [](py::handle record) {
    return SchemalessDecoder().sequence_example(BytesView(record).bytes(), {{}, true});
  });
  module.def(
      "survey_floats",
      [](py::handle values) {
        const py::object doubles =
            checked(PyArray_FROM_OTF(values.ptr(), NPY_FLOAT64, NPY_ARRAY_IN_ARRAY));
        example::FloatSurvey survey;
        survey.add(static_cast<const uint8_t*>(PyArray_DATA(as_array(doubles))),
                   PyArray_SIZE(as_array(doubles)), example::DType::kFloat64);
        return py::make_tuple(survey.has_fraction(), survey.first_id_like());
      },
      py::arg("values"));
}

}  // namespace tfrio::bindings
