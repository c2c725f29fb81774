// Decoding, encoding and resizing of uint8 arrays, without the GIL.
#include "bindings/pool.h"
#include "image/jpeg.h"
#include "image/resize.h"

namespace tfrio::bindings {
namespace {

using Sides = std::array<size_t, 2>;
using CropTuple = std::array<size_t, 4>;

// The first image of an array with `leading` axes before its height, width and channels.
image::Pixels pixels_of(py::handle object, bool is_output, int leading = 0) {
  PyArrayObject* array = as_array(object);
  if (!PyArray_Check(object.ptr()) || PyArray_TYPE(array) != NPY_UINT8 ||
      PyArray_NDIM(array) != leading + 3 || !PyArray_IS_C_CONTIGUOUS(array) ||
      (is_output && !PyArray_ISWRITEABLE(array))) {
    throw py::type_error("expected a C-contiguous uint8 array of pixels");
  }
  const auto length = [&](int axis) -> size_t { return PyArray_DIM(array, leading + axis); };
  const image::Shape shape{length(0), length(1), length(2)};
  if (shape.height * shape.row_size() == 0 || shape.channels > 4) {
    throw py::value_error("expected at least one pixel, of 1 to 4 channels");
  }
  return {static_cast<uint8_t*>(PyArray_DATA(array)), shape};
}

image::Crop crop_of(const CropTuple& crop) { return {crop[0], crop[1], crop[2], crop[3]}; }

py::tuple jpeg_shape(py::handle data) {
  const image::Shape shape = image::jpeg_shape(BytesView(data).bytes());
  return py::make_tuple(shape.height, shape.width, shape.channels);
}

void decode_jpeg(py::handle data, const CropTuple& crop, py::handle out, bool fast_dct,
                 bool fancy_upsampling, size_t ratio) {
  const BytesView view(data);
  const image::Pixels to = pixels_of(out, true);
  const WithoutGil unlocked;
  image::decode_jpeg(view.bytes(), crop_of(crop), to, {fast_dct, fancy_upsampling, ratio});
}

bool try_decode_jpeg(Bytes data, image::Pixels to, std::string_view fit, size_t most_pixels) {
  if (!as_text(data).starts_with("\xff\xd8")) return false;
  try {
    const image::Shape shape = image::jpeg_shape(data);
    if (shape.channels == 4) return false;
    const bool has_size = shape.height == to.shape.height && shape.width == to.shape.width;
    if (shape.height * shape.width > most_pixels || (fit.empty() && !has_size)) return false;
    const image::Crop whole{0, 0, shape.height, shape.width};
    image::decode_jpeg(data, fit == "crop" ? image::middle_crop(shape, to.shape) : whole, to);
    return true;
  } catch (const image::JpegError&) {
    return false;
  }
}

// Returns the numbers of the strings that it left: other formats, other sizes, CMYK and broken
// ones.
std::vector<size_t> decode_jpegs(JobQueue& queue, const py::sequence& strings, py::handle out,
                                 const std::optional<std::string>& fit, size_t most_pixels) {
  std::vector<BytesView> views;
  for (const py::handle string : py::tuple(strings)) views.emplace_back(string);
  const image::Pixels first = pixels_of(out, true, 1);
  if (std::cmp_not_equal(PyArray_DIM(as_array(out), 0), views.size())) {
    throw py::value_error("expected an image for each string");
  }
  std::vector<uint8_t> is_done(views.size());
  queue.for_each(views.size(), [&](size_t i) {
    const image::Pixels to{first.row(i * first.shape.height), first.shape};
    is_done[i] = try_decode_jpeg(views[i].bytes(), to, fit.value_or(""), most_pixels);
  });
  std::vector<size_t> left;
  for (size_t i = 0; i < is_done.size(); ++i) {
    if (!is_done[i]) left.push_back(i);
  }
  return left;
}

py::object encode_jpeg(py::handle pixels, int quality, bool subsample, bool progressive,
                       bool optimize, std::tuple<uint8_t, uint16_t, uint16_t> density) {
  const image::Pixels from = pixels_of(pixels, false);
  const auto [unit, x, y] = density;
  Buffer jpeg;
  {
    const WithoutGil unlocked;
    jpeg = image::encode_jpeg(from, {quality, subsample, progressive, optimize, unit, x, y});
  }
  return to_bytes(jpeg.bytes());
}

void resize_image(py::handle pixels, const CropTuple& crop, py::handle out) {
  const image::Pixels from = pixels_of(pixels, false), to = pixels_of(out, true);
  if (from.shape.channels != to.shape.channels) throw py::value_error("the channels differ");
  crop_of(crop).check_within(from.shape.height, from.shape.width);
  const WithoutGil unlocked;
  image::resize(from.cropped(crop_of(crop)), to);
}

py::tuple middle_crop(Sides size, Sides wanted) {
  if (wanted[0] == 0 || wanted[1] == 0) throw py::value_error("expected at least one pixel");
  const image::Crop crop = image::middle_crop({size[0], size[1], 1}, {wanted[0], wanted[1], 1});
  return py::make_tuple(crop.top, crop.left, crop.height, crop.width);
}

}  // namespace

void bind_images(py::module_& module) {
  using namespace py::literals;
  module.def("uses_libjpeg", &image::uses_libjpeg);
  module.def("jpeg_shape", &jpeg_shape, "data"_a);
  module.def("decode_jpeg", &decode_jpeg, "data"_a, "crop"_a, "out"_a, "fast_dct"_a,
             "fancy_upsampling"_a, "ratio"_a);
  module.def("decode_jpegs", &decode_jpegs, "queue"_a, "strings"_a, "out"_a, "fit"_a,
             "most_pixels"_a);
  module.def("encode_jpeg", &encode_jpeg, "pixels"_a, "quality"_a, "subsample"_a, "progressive"_a,
             "optimize"_a, "density"_a);
  module.def("resize_image", &resize_image, "pixels"_a, "crop"_a, "out"_a);
  module.def("middle_crop", &middle_crop, "size"_a, "wanted"_a);
}

}  // namespace tfrio::bindings
