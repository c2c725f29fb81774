// Three streams of CRC instructions beside folding of NEON vectors.
#if defined(__aarch64__)

#include <arm_acle.h>
#include <arm_neon.h>

#include "base/cpu.h"
#include "crc32c/kernels.h"
#include "crc32c/polynomial.h"

#if defined(__clang__)
TFRIO_BEGIN_TARGET("crc,aes")
#else
TFRIO_BEGIN_TARGET("+crc+crypto")
#endif

namespace tfrio::crc32c {
namespace {

#include "crc32c/folding.inc"

struct Isa {
  using Vector = uint64x2_t;
  static constexpr size_t kMinBlock = 448;
  static constexpr size_t kStreamWords = 3;

  static Vector fold(Vector x, Vector factors, Vector y) {
    Vector high;
    asm("pmull2 %0.1q, %1.2d, %2.2d" : "=w"(high) : "w"(x), "w"(factors));
    return multiply_low(x, factors) ^ high ^ y;
  }
};

}  // namespace

constinit const Kernel kPmull{"pmull", Folding<Isa>::extend, of_word};

}  // namespace tfrio::crc32c

TFRIO_END_TARGET

#endif
