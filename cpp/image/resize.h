// Resizing with a bilinear filter that widens as it shrinks, as Pillow's does.
#pragma once

#include <string_view>

#include "image/pixels.h"

namespace tfrio::image {

// A stretch of one axis. Pixel i covers from i to i + 1.
struct Interval {
  double start, length;
};

// Stretches these rows and columns of `from` over `to`. Both have the same 1 to 4 channels.
void resize(const Canvas& from, Interval rows, Interval columns, Pixels to);

void resize(Pixels from, Pixels to);

std::string_view kernel_name();

}  // namespace tfrio::image
