// One stream of a CPU's CRC instructions. A kernel includes this file inside its target region and
// its unnamed namespace, and so gets a copy compiled for itself.
//
// `state` is the CRC without its inversions. It is 64 bits wide as x86-64's instruction is.

#if defined(__x86_64__)
inline uint64_t add(uint64_t state, uint64_t data) { return _mm_crc32_u64(state, data); }
inline uint64_t add(uint64_t state, uint32_t data) { return _mm_crc32_u32(state, data); }
inline uint64_t add(uint64_t state, uint16_t data) { return _mm_crc32_u16(state, data); }
inline uint64_t add(uint64_t state, uint8_t data) { return _mm_crc32_u8(state, data); }
#elif defined(__clang__)  // Before version 16, its <arm_acle.h> needs -march.
inline uint64_t add(uint64_t state, uint64_t data) { return __builtin_arm_crc32cd(state, data); }
inline uint64_t add(uint64_t state, uint32_t data) { return __builtin_arm_crc32cw(state, data); }
inline uint64_t add(uint64_t state, uint16_t data) { return __builtin_arm_crc32ch(state, data); }
inline uint64_t add(uint64_t state, uint8_t data) { return __builtin_arm_crc32cb(state, data); }
#else
inline uint64_t add(uint64_t state, uint64_t data) { return __crc32cd(state, data); }
inline uint64_t add(uint64_t state, uint32_t data) { return __crc32cw(state, data); }
inline uint64_t add(uint64_t state, uint16_t data) { return __crc32ch(state, data); }
inline uint64_t add(uint64_t state, uint8_t data) { return __crc32cb(state, data); }
#endif

uint32_t of_word(uint64_t word) { return ~add(~0u, word); }

inline uint64_t one_stream(uint64_t state, const uint8_t* in, size_t size) {
  for (; size >= 8; size -= 8, in += 8) state = add(state, load<uint64_t>(in));
  if (size & 4) state = add(state, load<uint32_t>(in));
  if (size & 2) state = add(state, load<uint16_t>(in + (size & 4)));
  if (size & 1) state = add(state, in[size & 6]);
  return state;
}
