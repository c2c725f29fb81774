// One stream of CRC instructions, for x86-64 CPUs that cannot multiply to join several.
#if defined(__x86_64__)

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "crc32c/kernels.h"

TFRIO_BEGIN_TARGET("sse4.2")

namespace tfrio::crc32c {
namespace {

#include "crc32c/stream.inc"

uint32_t extend(uint32_t crc, Bytes data) { return ~one_stream(~crc, data.data(), data.size()); }

}  // namespace

constinit const Kernel kSse42{"sse4.2", extend, of_word};

}  // namespace tfrio::crc32c

TFRIO_END_TARGET

#endif
