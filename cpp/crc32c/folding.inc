// CRC instructions and carry-less multiplication together, for any width of vector. It is included
// as stream.inc is.
//
// The CRC instruction takes three cycles but can start every cycle, so three streams run side by
// side. Carry-less multiplication has a unit of its own, which folds a fourth part meanwhile. A CRC
// is linear: the remainders of the parts are moved to the end of the block and added.

#include "crc32c/stream.inc"

// The carry-less product of two 32-bit numbers.
#if defined(__x86_64__)
inline uint64_t product(uint64_t a, uint64_t b) {
  return _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(a), _mm_cvtsi64_si128(b), 0));
}
#else
// In assembly, because Clang before version 16 declares the intrinsics only under -march.
inline uint64x2_t multiply_low(uint64x2_t a, uint64x2_t b) {
  asm("pmull %0.1q, %0.1d, %1.1d" : "+w"(a) : "w"(b));
  return a;
}

inline uint64_t product(uint64_t a, uint64_t b) {
  return multiply_low(vdupq_n_u64(a), vdupq_n_u64(b))[0];
}
#endif

// What three streams take in one step.
constexpr size_t kStride = 24;

// Takes the first `count` < 8 of at least 8 bytes. Records differ in size, so any branch on `count`
// would often be mispredicted.
inline uint64_t add_part_of_word(uint64_t state, const uint8_t* in, size_t count) {
  // Zeros in front of a message that starts from a state of zero change nothing.
  const unsigned bits = 8 * count;
  return add(0, (load<uint64_t>(in) ^ state) << (63 - bits) << 1) ^ state >> bits;
}

// The same for `count` < kStride of at least kStride bytes.
inline uint64_t add_odd_bytes(uint64_t state, const uint8_t* in, size_t count) {
  state = add_part_of_word(state, in, count % 8);
  const uint64_t after_one = add(state, load<uint64_t>(in + count % 8));
  const uint64_t after_two = add(after_one, load<uint64_t>(in + count % 8 + 8));
  return std::array{state, after_one, after_two}[count / 8];
}

// Three stretches of `length` bytes, one after the other, consumed in step.
struct Streams {
  const uint8_t* in;
  size_t length;
  uint64_t first = 0, second = 0, third = 0;

  void add_words(size_t count) {
    for (size_t i = 0; i < count; ++i, in += 8) {
      first = add(first, load<uint64_t>(in));
      second = add(second, load<uint64_t>(in + length));
      third = add(third, load<uint64_t>(in + 2 * length));
    }
  }
};

// `Isa` gives:
//   Vector                 128-bit lanes, as a vector of 64-bit integers
//   kStreamWords           how many words of each stream take as long as folding four vectors
//   kMinBlock              the least size at which folding beats three streams alone
//   fold(x, factors, y)    in each lane, x[0] * factors[0] + x[1] * factors[1] + y
template <typename Isa>
class Folding {
 public:
  static uint32_t extend(uint32_t crc, Bytes data) {
    if (data.size() < kMinThreeStreams) return ~one_stream(~crc, data.data(), data.size());
    if (data.size() < kMinBlock) return ~three_streams(~crc, data.data(), data.size());
    return ~blocks(~crc, data.data(), data.size());
  }

 private:
  using Vector = typename Isa::Vector;

  static constexpr size_t kWidth = sizeof(Vector);
  static constexpr size_t kRound = 4 * kWidth + kStride * Isa::kStreamWords;

  // Below these sizes, joining the parts costs more than running them side by side saves.
  static constexpr size_t kMinThreeStreams = 96;
  static constexpr size_t kMinBlock = Isa::kMinBlock;
  static_assert(kMinThreeStreams >= kStride && kMinBlock >= kRound);

  // Entry i moves a remainder on by i words. The table's size is what limits that of a block.
  static constexpr size_t kFullBlock = 128 * kRound;
  static constexpr size_t kMostWords =
      (kFullBlock + kMinBlock) / kRound * Isa::kStreamWords + kRound / kStride;
  static constexpr auto& kFactors = kShiftFactors<8, 3 * kMostWords>;

  static uint64_t three_streams(uint64_t state, const uint8_t* in, uint32_t size) {
    const size_t words = size / kStride, odd = size % kStride;
    Streams streams{in + odd, 8 * words, add_odd_bytes(state, in, odd)};
    streams.add_words(words);
    const uint64_t moved =
        product(streams.first, kFactors[2 * words]) ^ product(streams.second, kFactors[words]);
    return add(0, moved) ^ streams.third;
  }

  // Out of line, so that short inputs do not pay for its registers.
  [[gnu::noinline]] static uint64_t blocks(uint64_t state, const uint8_t* in, size_t size) {
    while (size > 0) {
      const size_t part = size < kFullBlock + kMinBlock ? size : kFullBlock;
      state = block(state, in, part);
      in += part;
      size -= part;
    }
    return state;
  }

  // A block is a few odd bytes, the part that is folded, and the three streams, which also share
  // what does not fill a round.
  static uint64_t block(uint64_t state, const uint8_t* in, uint32_t size) {
    const size_t rounds = size / kRound;
    const size_t extra_words = size % kRound / kStride, odd = size % kRound % kStride;
    const size_t words = rounds * Isa::kStreamWords + extra_words;
    state = add_odd_bytes(state, in, odd);
    in += odd;

    Streams streams{in + rounds * 4 * kWidth, 8 * words};
    Vector a = vector_at(in, 0), b = vector_at(in, 1), c = vector_at(in, 2), d = vector_at(in, 3);
    a ^= Vector{static_cast<uint32_t>(state)};
    streams.add_words(Isa::kStreamWords);
    for (size_t round = 1; round < rounds; ++round) {
      in += 4 * kWidth;
      a = fold<4>(a, vector_at(in, 0));
      b = fold<4>(b, vector_at(in, 1));
      c = fold<4>(c, vector_at(in, 2));
      d = fold<4>(d, vector_at(in, 3));
      streams.add_words(Isa::kStreamWords);
    }
    const Vector folded = fold<2>(fold<1>(a, b), fold<1>(c, d));
    streams.add_words(extra_words);
    uint64_t head = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < kWidth / 8; ++i) head = add(head, static_cast<uint64_t>(folded[i]));

    const uint64_t moved = product(head, kFactors[3 * words]) ^
                           product(streams.first, kFactors[2 * words]) ^
                           product(streams.second, kFactors[words]);
    return add(0, moved) ^ streams.third;
  }

  // Moves `x` on by kDistance vectors, and adds it to the vector that is there.
  template <size_t kDistance>
  static Vector fold(Vector x, Vector there) {
    constexpr uint64_t low = shift_factor(kDistance * kWidth + 8);
    constexpr uint64_t high = shift_factor(kDistance * kWidth);
    static constexpr uint64_t factors[] = {low, high, low, high, low, high, low, high};
    return Isa::fold(x, vector_at(factors, 0), there);
  }

  static Vector vector_at(const void* vectors, size_t index) {
    Vector vector;
    std::memcpy(&vector, static_cast<const uint8_t*>(vectors) + index * kWidth, kWidth);
    return vector;
  }
};
