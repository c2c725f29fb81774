// JPEG, by libjpeg-turbo. In a build without that library, all but uses_libjpeg() throw.
#pragma once

#include "image/pixels.h"

namespace tfrio::image {

// False in such a build, and where TFRIO_KERNELS asks for "pillow".
bool uses_libjpeg();

// The bytes are no JPEG that libjpeg reads, or some of the pixels that were asked for are lost.
struct JpegError : std::domain_error {
  using std::domain_error::domain_error;
};

// Reads only the header. Grey has 1 channel, colour 3, and CMYK 4.
Shape jpeg_shape(Bytes jpeg);

struct JpegDecoding {
  bool fast_dct = false;
  bool fancy_upsampling = true;
  size_t ratio = 1;  // 1, 2, 4 or 8: the image is first shrunk by this, and then cropped.
};

// Decodes little more than `crop`, and resizes it to fill `to`, as grey, RGB or RGBA. CMYK is not
// converted, and takes 4 channels.
void decode_jpeg(Bytes jpeg, Crop crop, Pixels to, const JpegDecoding& options = {});

struct JpegEncoding {
  int quality = 95;
  bool subsample = true;  // 4:2:0, or else 4:4:4.
  bool progressive = false;
  bool optimize = false;
  uint8_t density_unit = 0;  // None, inches or centimetres.
  uint16_t x_density = 1, y_density = 1;
};

// Takes 1 or 3 channels.
Buffer encode_jpeg(Pixels pixels, const JpegEncoding& options);

}  // namespace tfrio::image
