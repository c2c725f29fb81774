// One stream of CRC instructions, for ARMv8 CPUs that cannot multiply to join several.
#if defined(__aarch64__)

#include <arm_acle.h>

#include "base/cpu.h"
#include "crc32c/kernels.h"

#if defined(__clang__)
TFRIO_BEGIN_TARGET("crc")
#else
TFRIO_BEGIN_TARGET("+crc")
#endif

namespace tfrio::crc32c {
namespace {

#include "crc32c/stream.inc"

uint32_t extend(uint32_t crc, Bytes data) { return ~one_stream(~crc, data.data(), data.size()); }

}  // namespace

constinit const Kernel kArmv8{"armv8", extend, of_word};

}  // namespace tfrio::crc32c

TFRIO_END_TARGET

#endif
