// Varints with AVX-512 VBMI2: eight values of any length a step, or sixteen short ones. Masked
// loads and stores make the end of a run no special case.
#if defined(__x86_64__)

#include <array>

#include "base/cpu.h"
#include "base/x86_intrinsics.h"
#include "wire/varint_kernels.h"
#include "wire/varint_window.h"

namespace tfrio::wire {
namespace {

using ByteTable = std::array<uint8_t, 64>;

constexpr ByteTable tabulate(auto entry) {
  ByteTable table{};
  for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<uint8_t>(entry(i));
  return table;
}

constexpr ByteTable kPositions = tabulate([](size_t i) { return i; });
constexpr ByteTable kLaneOfByte = tabulate([](size_t i) { return i / 8; });
constexpr ByteTable kPlaceInLane = tabulate([](size_t i) { return i % 8; });

// For sixteen varints in 32-bit lanes: the first eight take the even lanes, and the rest the odd.
constexpr ByteTable kVarintOfByte = tabulate([](size_t i) { return i / 8 + i / 4 % 2 * 8; });

// For varints laid out in slots of kSlot bytes, the bit of its value at which each byte begins.
template <size_t kSlot>
constexpr ByteTable kFirstBits = tabulate([](size_t i) { return i % kSlot * 7; });

}  // namespace
}  // namespace tfrio::wire

TFRIO_BEGIN_TARGET("avx512f,avx512bw,avx512cd,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")

namespace tfrio::wire {
namespace {

inline __m512i vector(const ByteTable& table) { return _mm512_loadu_si512(table.data()); }
inline __m512i each_lane(uint64_t value) { return _mm512_set1_epi64(static_cast<int64_t>(value)); }

// The bits of `ones` where `mask` is set, and of `zeros` elsewhere.
inline __m512i select(__m512i mask, __m512i ones, __m512i zeros) {
  return _mm512_ternarylogic_epi64(mask, ones, zeros, 0xca);
}

// For a `count` up to 64.
inline __mmask8 first_lanes(size_t count) { return _bzhi_u64(0xff, count); }

// Joins the 7-bit groups that are the bytes of each lane.
inline __m512i join_groups(__m512i groups) {
  const __m512i by_14 = _mm512_maddubs_epi16(each_lane(0x8001800180018001), groups);
  const __m512i by_28 = _mm512_madd_epi16(by_14, each_lane(0x4000000140000001));
  return select(each_lane(low_bits(28)), by_28, _mm512_srli_epi64(by_28, 4));
}

// Decodes eight varints of `bytes`. Each lane of `positions` says where eight bytes of one lie.
template <bool kMayBeLong>
inline __m512i decode_8(__m512i bytes, __m512i positions) {
  const __m512i head = _mm512_permutexvar_epi8(positions, bytes);
  const __m512i ends = ~head & each_lane(kTopBits);
  const __m512i own = ends ^ _mm512_sub_epi64(ends, each_lane(1));
  const __m512i values = join_groups(head & own & each_lane(~kTopBits));
  if constexpr (!kMayBeLong) return values;

  // The top bit of the ninth byte lands on bit 63, and stays if the tenth byte is odd.
  const __m512i tail =
      _mm512_permutexvar_epi8(_mm512_add_epi8(positions, _mm512_set1_epi8(8)), bytes);
  const __m512i top =
      _mm512_slli_epi64(tail, 56) & (_mm512_slli_epi64(tail, 55) | each_lane(low_bits(63)));
  return _mm512_mask_or_epi64(values, _mm512_testn_epi64_mask(ends, ends), values, top);
}

template <bool kMayBeLong>
inline void decode_window(__m512i bytes, uint64_t starts, size_t count, int64_t* out) {
  const __m512i offsets = _mm512_maskz_compress_epi8(starts, vector(kPositions));
  __m512i lanes = vector(kLaneOfByte);
  for (size_t i = 0; i < count; i += 8) {
    const __m512i positions =
        _mm512_add_epi8(_mm512_permutexvar_epi8(lanes, offsets), vector(kPlaceInLane));
    prefetch_ahead(out + i);
    _mm512_mask_storeu_epi64(out + i, first_lanes(count - i),
                             decode_8<kMayBeLong>(bytes, positions));
    lanes = _mm512_add_epi8(lanes, _mm512_set1_epi8(8));
  }
}

inline void widen(const uint8_t* in, size_t count, int64_t* out) {
  size_t i = 0;
  for (; i + 8 <= count; i += 8) {
    prefetch_ahead(out + i);
    _mm512_storeu_si512(out + i, _mm512_cvtepu8_epi64(_mm_loadu_si64(in + i)));
  }
  if (i == count) return;
  const __mmask8 rest = first_lanes(count - i);
  _mm512_mask_storeu_epi64(out + i, rest, _mm512_cvtepu8_epi64(_mm_maskz_loadu_epi8(rest, in + i)));
}

// Takes varints of any size, and stores no more than fit.
[[gnu::noinline]] size_t decode_any(Bytes packed, std::span<int64_t> out) {
  size_t count = 0;
  while (!packed.empty()) {
    const size_t size = std::min(packed.size(), Window::kSize);
    const __m512i bytes = _mm512_maskz_loadu_epi8(low_bits(size), packed.data());
    const uint64_t continued = _mm512_movepi8_mask(bytes);
    const std::span<int64_t> room = out.subspan(std::min(count, out.size()));
    if (continued == 0) {
      widen(packed.data(), std::min(size, room.size()), room.data());
      count += size;
      packed = packed.subspan(size);
      continue;
    }
    const Window window(continued, size);
    if (window.is_malformed()) return kMalformed;
    const size_t stored = std::min(window.count(), room.size());
    if (window.all_within_4_bytes()) {
      decode_window<false>(bytes, window.starts(), stored, room.data());
    } else {
      decode_window<true>(bytes, window.starts(), stored, room.data());
    }
    count += window.count();
    packed = packed.subspan(window.size());
  }
  return count;
}

// Decodes sixteen varints of up to four bytes: those from number `first` on, of all that `offsets`
// points to in `bytes`.
inline void decode_short_16(__m512i bytes, __m512i offsets, int first, int64_t* out) {
  const __m512i numbers = _mm512_add_epi8(vector(kVarintOfByte), _mm512_set1_epi8(first));
  const __m512i positions =
      _mm512_add_epi8(_mm512_permutexvar_epi8(numbers, offsets), _mm512_set1_epi32(0x03020100));
  const __m512i lanes = _mm512_permutexvar_epi8(positions, bytes);
  // The carry clears the low bits of each byte up to the varint's last, and of none after it.
  const __m512i low_7 = each_lane(~kTopBits);
  const __m512i foreign = _mm512_add_epi32(lanes | low_7, _mm512_set1_epi32(1));
  const __m512i by_14 =
      _mm512_maddubs_epi16(each_lane(0x8001800180018001), lanes & ~foreign & low_7);
  const __m512i values = _mm512_madd_epi16(by_14, each_lane(0x4000000140000001));
  prefetch_ahead(out + first);
  prefetch_ahead(out + first + 8);
  _mm512_storeu_si512(out + first, values & each_lane(low_bits(32)));
  _mm512_storeu_si512(out + first + 8, _mm512_srli_epi64(values, 32));
}

// Takes the usual runs, with no varint over four bytes, for as long as `out` has room to spare.
size_t decode(Bytes packed, std::span<int64_t> out) {
  const uint8_t* in = packed.data();
  const uint8_t* const end = in + packed.size();
  int64_t* at = out.data();
  int64_t* const limit = at + out.size();
  for (; end - in >= 64 && limit - at >= 64; in += 64, at += 64) {
    if (_mm512_movepi8_mask(_mm512_loadu_si512(in)) != 0) break;
    widen(in, 64, at);
  }
  if (in == end) return at - out.data();
  if (end[-1] >= 0x80) return kMalformed;

  // A window takes the varints that start in its first kStride bytes. With a fixed stride no window
  // waits for the one before, and with a fixed number of steps no branch depends on the values.
  constexpr ptrdiff_t kStride = Window::kSize - 3;
  for (uint64_t first_is_start = 1;; in += kStride) {
    const __m512i bytes =
        _mm512_maskz_loadu_epi8(_bzhi_u64(~0ull, std::min<size_t>(end - in, Window::kSize)), in);
    const uint64_t continued = _mm512_movepi8_mask(bytes);
    const uint64_t all_starts = ~continued << 1 | first_is_start;
    if (!Window(continued, Window::kSize).all_within_4_bytes() || limit - at < 64) [[unlikely]] {
      const uint8_t* next = in + std::min<ptrdiff_t>(std::countr_zero(all_starts), end - in);
      const size_t rest = decode_any({next, end}, {at, limit});
      return rest == kMalformed ? rest : at - out.data() + rest;
    }
    const uint64_t starts = _bzhi_u64(all_starts, std::min(end - in, kStride));
    const __m512i offsets = _mm512_maskz_compress_epi8(starts, vector(kPositions));
    const size_t count = std::popcount(starts);
    decode_short_16(bytes, offsets, 0, at);
    if (packed.size() > 16) {
      decode_short_16(bytes, offsets, 16, at);
      decode_short_16(bytes, offsets, 32, at);
      if (count > 48) decode_short_16(bytes, offsets, 48, at);
    }
    at += count;
    if (end - in <= kStride) return at - out.data();
    first_is_start = all_starts >> kStride & 1;
  }
}

// Lays each value out as a varint in a slot of kSlot bytes, every lane of which holds the value.
template <size_t kSlot>
inline __m512i spread(__m512i values) {
  // With every bit below the highest set, the bit after each group says whether more follow.
  const __m512i filled = _mm512_srlv_epi64(each_lane(low_bits(64)), _mm512_lzcnt_epi64(values));
  const __m512i first_bits = vector(kFirstBits<kSlot>);
  return select(each_lane(kTopBits), _mm512_multishift_epi64_epi8(first_bits, filled),
                _mm512_multishift_epi64_epi8(first_bits, values));
}

// Closes the gaps between the slots, whose first bytes `firsts` marks.
inline uint8_t* write_slots(__m512i slots, uint64_t firsts, uint8_t* out) {
  const uint64_t used = _mm512_movepi8_mask(slots) << 1 | firsts;
  _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(used, slots));
  return out + std::popcount(used);
}

// Always writes eight varints.
inline uint8_t* encode_8(__m512i values, uint8_t* out) {
  if (_mm512_test_epi64_mask(values, each_lane(~low_bits(56))) == 0) {
    return write_slots(spread<8>(values), 0x0101010101010101, out);
  }
  const __m512i ten_bytes = _mm512_set4_epi64(0x01ff, -1, 0x01ff, -1);
  const __m512i low = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 0, 1, 1, 2, 2, 3, 3), values);
  const __m512i high = _mm512_permutexvar_epi64(_mm512_setr_epi64(4, 4, 5, 5, 6, 6, 7, 7), values);
  out = write_slots(spread<16>(low) & ten_bytes, 0x0001000100010001, out);
  return write_slots(spread<16>(high) & ten_bytes, 0x0001000100010001, out);
}

uint8_t* encode(std::span<const int64_t> values, uint8_t* out) {
  // One-byte values are looked for only until the first longer one: a test at every step would be
  // mispredicted in a mixed run.
  for (; values.size() >= 16; values = values.subspan(16), out += 16) {
    prefetch_ahead(&values[0]);
    prefetch_ahead(&values[8]);
    const __m512i a = _mm512_loadu_si512(&values[0]), b = _mm512_loadu_si512(&values[8]);
    if (_mm512_test_epi64_mask(a | b, each_lane(~low_bits(7))) != 0) break;
    const __m512i low_bytes = _mm512_slli_epi64(vector(kPositions), 3);
    const __m512i bytes = _mm512_permutex2var_epi8(a, low_bytes, b);
    store(out, _mm512_castsi512_si128(bytes));
  }
  for (; values.size() >= 8; values = values.subspan(8)) {
    prefetch_ahead(values.data());
    out = encode_8(_mm512_loadu_si512(values.data()), out);
  }
  if (values.empty()) return out;
  const size_t padding = 8 - values.size();  // Zeros, which take a byte each.
  return encode_8(_mm512_maskz_loadu_epi64(first_lanes(values.size()), values.data()), out) -
         padding;
}

}  // namespace

constinit const Kernel kAvx512{"avx512", decode, encode};

}  // namespace tfrio::wire

TFRIO_END_TARGET

#endif
