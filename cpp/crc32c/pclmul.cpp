// Three streams of CRC instructions beside folding of 128-bit vectors.
#if defined(__x86_64__)

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "crc32c/kernels.h"
#include "crc32c/polynomial.h"

TFRIO_BEGIN_TARGET("sse4.2,pclmul")

namespace tfrio::crc32c {
namespace {

#include "crc32c/folding.inc"

struct Isa {
  using Vector = __m128i;
  static constexpr size_t kMinBlock = 1024;
  static constexpr size_t kStreamWords = 3;

  static Vector fold(Vector x, Vector factors, Vector y) {
    return _mm_clmulepi64_si128(x, factors, 0x00) ^ _mm_clmulepi64_si128(x, factors, 0x11) ^ y;
  }
};

}  // namespace

constinit const Kernel kPclmul{"pclmul", Folding<Isa>::extend, of_word};

}  // namespace tfrio::crc32c

TFRIO_END_TARGET

#endif
