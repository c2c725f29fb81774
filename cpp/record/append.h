// Adds bytes to the end of a regular file.
#pragma once

#include "base/bytes.h"

namespace tfrio::record {

// Writes both with one call, as a rule. Returns 0, or the `errno` of the write that failed.
int append(int descriptor, Bytes head, Bytes rest);

}  // namespace tfrio::record
