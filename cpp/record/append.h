// Adds bytes to the end of a regular file.
#pragma once

#include "base/bytes.h"

namespace tfrio::record {

// Uses up `parts`, in one system call as a rule. Returns 0, or the `errno` of the write that
// failed.
int append(int descriptor, std::span<Bytes> parts);

}  // namespace tfrio::record
