#include "bindings/results.h"

namespace tfrio::bindings {
namespace {

// Up to this size a copy costs less than sharing, and keeps nothing else alive.
constexpr size_t kLargestCopy = 512;
static_assert(kLargestCopy >= example::Decoder::kLargestUnowned);

// Strings in the cache of another core, which decoded them, are slow to fetch one by one.
constexpr size_t kStringsAhead = 4;

void prefetch_start(Bytes string) {
  const size_t size = std::min<size_t>(string.size(), 1024);
  for (size_t at = 0; at < size; at += 64) __builtin_prefetch(string.data() + at);
}

// A slice of offsets, moved to start at 0. The range becomes the one that the slice points to.
py::object descend(const Buffer& buffer, size_t& begin, size_t& end) {
  const std::span offsets = buffer.as<const int64_t>().subspan(begin, end - begin + 1);
  const npy_intp length = offsets.size();
  py::object array = new_array(numpy_dtype(NPY_INT64), {&length, 1});
  std::ranges::transform(offsets, static_cast<int64_t*>(PyArray_DATA(as_array(array))),
                         [first = offsets.front()](int64_t offset) { return offset - first; });
  begin = offsets.front();
  end = offsets.back();
  return array;
}

}  // namespace

Results::Results(const CompiledSchema& schema, example::Decoder& decoder, FindOrigin find_origin)
    : schema_(schema),
      columns_(decoder.columns()),
      find_origin_(std::move(find_origin)),
      outputs_(columns_.size()) {}

py::object Results::make(size_t begin, size_t end) {
  py::dict columns;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const example::ColumnSpec& spec = schema_.core.columns()[i];
    const bool is_dense = spec.width && !spec.feature_list && !spec.nullable;
    const py::object column = is_dense ? make_dense(i, begin, end) : make_lists(i, begin, end);
    if (PyDict_SetItem(columns.ptr(), schema_.formats[i].label.ptr(), column.ptr()) != 0) {
      throw py::error_already_set();
    }
  }
  if (schema_.finish.is_none()) return columns;
  return finish(columns, begin, end - begin);
}

py::object Results::make_dense(size_t column, size_t begin, size_t end) {
  if (outputs_[column].array) return outputs_[column].array;
  const example::ColumnSpec& spec = schema_.core.columns()[column];
  const std::vector<npy_intp>& shape = schema_.formats[column].shape;
  const size_t width = *spec.width;
  if (schema_.single && shape.empty() && spec.views_strings()) {
    return make_string(column, begin);
  }
  if (schema_.single) return make_values(column, begin * width, (begin + 1) * width, shape);

  npy_intp batch_shape[NPY_MAXDIMS];
  batch_shape[0] = end - begin;
  std::ranges::copy(shape, batch_shape + 1);
  return make_values(column, begin * width, end * width, {batch_shape, shape.size() + 1});
}

py::object Results::make_lists(size_t column, size_t begin, size_t end) {
  const example::ColumnSpec& spec = schema_.core.columns()[column];
  example::Column& decoded = columns_[column];
  py::object present = py::none(), steps = py::none(), splits = py::none(), values;
  npy_intp length = end - begin;
  if (spec.nullable) {
    present = copy_array(numpy_dtype(NPY_BOOL), {&length, 1}, decoded.present.data() + begin);
  }
  if (spec.feature_list) steps = descend(decoded.steps, begin, end);
  if (spec.width) {
    begin *= *spec.width;
    end *= *spec.width;
  } else {
    splits = descend(decoded.splits, begin, end);
  }

  if (spec.joins_strings()) {
    const py::object offsets = descend(decoded.values, begin, end);
    length = end - begin;
    values = call(hook(&Hooks::strings),
                  share(decoded.text, outputs_[column].owner, numpy_dtype(NPY_UINT8), {&length, 1},
                        begin, end),
                  offsets);
  } else {
    length = end - begin;
    values = make_values(column, begin, end, {&length, 1});
  }
  return call(hook(&Hooks::lists), values, splits, steps, present);
}

py::object Results::make_values(size_t column, size_t begin, size_t end, Shape shape) {
  const example::ColumnSpec& spec = schema_.core.columns()[column];
  const py::object& dtype = schema_.formats[column].dtype;
  example::Column& decoded = columns_[column];
  if (spec.views_strings()) {
    const std::span strings = decoded.values.as<const Bytes>().subspan(begin, end - begin);
    return object_array(shape, strings.size(), [&](size_t i) {
      if (is_from_other_thread_ && i + kStringsAhead < strings.size())
        prefetch_start(strings[i + kStringsAhead]);
      return make_string(column, begin + i);
    });
  }
  if (!decoded.borrowed.empty()) {
    return view_array(dtype, shape, decoded.borrowed.data(), record_, false);
  }
  const size_t size = spec.value_size();
  return share(decoded.values, outputs_[column].owner, dtype, shape, begin * size, end * size);
}

py::object Results::make_string(size_t column, size_t index) const {
  const Bytes string = columns_[column].values.as<const Bytes>()[index];
  return strings_ ? strings_->take(string) : to_bytes(string);
}

// An array of the bytes from `begin` to `end`. The first to view them moves them to `owner`.
py::object Results::share(Buffer& buffer, py::object& owner, py::handle dtype, Shape shape,
                          size_t begin, size_t end) const {
  // People keep a few records out of many, and each must not hold the memory of its neighbours.
  const bool is_one_of_many = schema_.single && end - begin < buffer.size();
  if (end - begin <= kLargestCopy || is_one_of_many) {
    return copy_array(dtype, shape, buffer.data() + begin);
  }
  if (!owner) {
    if (buffer.room() > buffer.size()) buffer.shrink_to_fit();
    Buffer view = Buffer::over(buffer.as<uint8_t>());
    view.commit(buffer.size());
    owner = hand_over(std::exchange(buffer, std::move(view)));
  }
  return view_array(dtype, shape, buffer.data() + begin, owner, true);
}

py::object Results::finish(const py::dict& columns, size_t first_row, size_t rows) const {
  try {
    return call(schema_.finish, columns);
  } catch (const py::error_already_set& error) {
    if (!error.matches(hook(&Hooks::row_error))) throw;
    const py::tuple arguments = error.value().attr("args");
    const auto row = arguments[0].cast<int64_t>();
    const bool is_known = row >= 0 && static_cast<size_t>(row) < rows;
    const auto [path, number] = is_known ? find_origin_(first_row + row) : Origin{};
    const py::object located = call(hook(&Hooks::parse_error), py::object(arguments[2]),
                                    path ? to_text(*path) : py::none(), py::cast(number),
                                    py::object(arguments[1]), py::none(), py::object(arguments[3]));
    py::set_error(py::type::of(located), located);
    throw py::error_already_set();
  }
}

}  // namespace tfrio::bindings
