// Three streams of CRC instructions beside folding of 512-bit vectors.
#if defined(__x86_64__)

#include <algorithm>

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "crc32c/kernels.h"
#include "crc32c/polynomial.h"

TFRIO_BEGIN_TARGET("sse4.2,pclmul,avx512f,avx512vl,vpclmulqdq")

namespace tfrio::crc32c {
namespace {

#include "crc32c/folding.inc"

struct Isa {
  using Vector = __m512i;
  static constexpr size_t kMinBlock = 448;
  static constexpr size_t kStreamWords = 4;

  static Vector fold(Vector x, Vector factors, Vector y) {
    return _mm512_clmulepi64_epi128(x, factors, 0x00) ^ _mm512_clmulepi64_epi128(x, factors, 0x11) ^
           y;
  }
};

// Up to a few KiB, as most records are, folding is held up by its chain of products. There each
// word is instead multiplied by a factor of its own, which moves it straight to the end.
constexpr size_t kLeastDirect = 80;
constexpr size_t kMostDirect = 2560;

// For the words of the longest message, but for its last.
alignas(64) constexpr auto kFactorsToEnd = [] {
  std::array<uint64_t, kMostDirect / 8> factors{};
  std::copy_n(kShiftFactors<8, kMostDirect / 8>.rbegin(), factors.size(), factors.begin());
  return factors;
}();

uint64_t direct(uint64_t state, const uint8_t* in, size_t size) {
  const uint8_t* const last_word = in + size - 8;
  state = add_part_of_word(state, in, size % 8);
  in += size % 8;
  const size_t words = size / 8 - 1, first_words = (words - 1) % 8 + 1;
  const uint64_t* factors = kFactorsToEnd.data() + kFactorsToEnd.size() - words;

  const __m512i first = _mm512_loadu_si512(in) ^ __m512i { static_cast<uint32_t>(state) };
  __m512i sum =
      Isa::fold(first, _mm512_maskz_loadu_epi64((1 << first_words) - 1, factors), __m512i{});
  in += 8 * first_words;
  for (factors += first_words; in != last_word; in += 64, factors += 8) {
    sum = Isa::fold(_mm512_loadu_si512(in), _mm512_load_si512(factors), sum);
  }
  // What is left stands for the message's last two words.
  const __m256i half = _mm512_castsi512_si256(sum) ^ _mm512_extracti64x4_epi64(sum, 1);
  const __m128i two = _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
  return add(add(0, static_cast<uint64_t>(two[0])),
             static_cast<uint64_t>(two[1]) ^ load<uint64_t>(last_word));
}

uint32_t extend(uint32_t crc, Bytes data) {
  if (data.size() < kLeastDirect || data.size() > kMostDirect)
    return Folding<Isa>::extend(crc, data);
  return ~direct(~crc, data.data(), data.size());
}

}  // namespace

constinit const Kernel kAvx512{"avx512", extend, of_word};

}  // namespace tfrio::crc32c

TFRIO_END_TARGET

#endif
