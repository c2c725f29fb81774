// Stands in for libjpeg.cpp where the library is missing. The package then uses Pillow.
#include "image/jpeg.h"

namespace tfrio::image {
namespace {

[[noreturn]] void refuse() { throw std::logic_error("tfrio was built without libjpeg-turbo"); }

}  // namespace

bool uses_libjpeg() { return false; }
Shape jpeg_shape(Bytes) { refuse(); }
void decode_jpeg(Bytes, Crop, Pixels, const JpegDecoding&) { refuse(); }
Buffer encode_jpeg(Pixels, const JpegEncoding&) { refuse(); }

}  // namespace tfrio::image
