// Packed runs for vector units that have byte shuffles but no masked loads and stores. A kernel
// includes this file inside its target region and its unnamed namespace, and then defines these:

// The top bits of 64 bytes.
inline uint64_t top_bits(const uint8_t* in);

// Decodes eight one-byte varints.
inline void widen_8(const uint8_t* in, int64_t* out);

// Decodes the varints of up to four bytes that start where the bits of `starts` say. It reads 16
// bytes and writes eight values.
inline void decode_short(const uint8_t* in, uint8_t starts, int64_t* out);

// Encodes eight values below 2^7.
inline void narrow_8(const int64_t* values, uint8_t* out);

// Encodes eight values below 2^28. It may write 32 bytes.
inline uint8_t* encode_short_8(const int64_t* values, uint8_t* out);

// Decodes a sound varint of any size without a branch. It reads ten bytes.
inline int64_t decode_any(const uint8_t* in) {
  const uint64_t head = load<uint64_t>(in), tail = load<uint16_t>(in + 8);
  const uint64_t ends = ~head & kTopBits;
  uint64_t value = head & (ends ^ (ends - 1));
  value = (value & 0x007f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
  value = (value & 0x00003fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
  value = (value & 0x000000000fffffff) | (value & 0x0fffffff00000000) >> 4;
  // The top bit of the ninth byte lands on bit 63, and stays if the tenth byte is odd.
  const uint64_t top = tail << 56 & (tail << 55 | low_bits(63));
  return static_cast<int64_t>(value | (top & -uint64_t{ends == 0}));
}

// Encodes a value of any size without a branch. It writes ten bytes.
inline uint8_t* encode_any(uint64_t value, uint8_t* out) {
  const size_t size = varint_size(value);
  uint64_t head = (value & 0x000000000fffffff) | (value << 4 & 0x0fffffff00000000);
  head = (head & 0x00003fff00003fff) | (head << 2 & 0x3fff00003fff0000);
  head = (head & 0x007f007f007f007f) | (head << 1 & 0x7f007f007f007f00);
  store(out, head | kTopBits);
  store(out + 8, static_cast<uint16_t>(value >> 56 | 0x100));
  out[size - 1] = static_cast<uint8_t>(value >> 7 * (size - 1));
  return out + size;
}

// How far past a window's bytes, and past its values, decoding it may reach.
constexpr size_t kOverread = 16;
constexpr size_t kOverwrite = 8;

inline void decode_window(const uint8_t* in, Window window, int64_t* out) {
  uint64_t starts = window.starts();
  if (window.all_within_4_bytes()) {
    // Steps past the end of a run do no harm, and are quicker than a branch that guesses wrong.
    for (; starts != 0; starts >>= 32, in += 32) {
#pragma GCC unroll 4
      for (size_t i = 0; i < 32; i += 8) {
        const auto eight = static_cast<uint8_t>(starts >> i);
        if (i % 16 == 0) prefetch_ahead(out);
        decode_short(in + i, eight, out);
        out += std::popcount(uint32_t{eight});
      }
    }
  } else {
    for (; starts != 0; starts &= starts - 1) *out++ = decode_any(in + std::countr_zero(starts));
  }
}

// For at least eight values: the last step overlaps the one before.
inline void widen(const uint8_t* in, size_t count, int64_t* out) {
#pragma GCC unroll 4
  for (size_t i = 0; i + 8 < count; i += 8) {
    prefetch_ahead(out + i);
    widen_8(in + i, out + i);
  }
  prefetch_ahead(out + count - 8);
  widen_8(in + count - 8, out + count - 8);
}

// For at least eight bytes. A run with longer values nearly always shows one at its start.
inline bool all_one_byte(Bytes packed) {
  if (load<uint64_t>(packed.data()) & kTopBits) return false;
  uint64_t bits = load<uint64_t>(&packed[packed.size() - 8]);
  for (size_t i = 8; i + 8 < packed.size(); i += 8) bits |= load<uint64_t>(&packed[i]);
  return (bits & kTopBits) == 0;
}

// The last bytes of a run of at least kChunk, followed by zeros so that whole windows can be read.
class PaddedEnd {
 public:
  static constexpr size_t kChunk = 16;
  static constexpr size_t kSize = Window::kSize + kOverread;
  static_assert(kSize % kChunk == 0);

  // Overlapping copies of a fixed size take no branch.
  explicit PaddedEnd(Bytes packed) {
    for (size_t i = kChunk; i <= kSize; i += kChunk) {
      const size_t back = std::min(i, packed.size());
      std::memcpy(bytes_ + kSize - back, packed.data() + packed.size() - back, kChunk);
    }
    std::memset(bytes_ + kSize, 0, kSize);
  }

  const uint8_t* last(size_t count) const { return bytes_ + kSize - count; }

 private:
  uint8_t bytes_[2 * kSize];
};

size_t decode_windows(Bytes packed, std::span<int64_t> out) {
  // Made first, because loads that span several recent stores wait for them.
  const PaddedEnd padded(packed);
  int64_t last_values[Window::kSize + kOverwrite];
  size_t count = 0;
  while (!packed.empty()) {
    if (packed.size() < PaddedEnd::kSize) packed = {padded.last(packed.size()), packed.size()};
    const size_t size = std::min(packed.size(), Window::kSize);
    const uint64_t continued = top_bits(packed.data());
    const std::span<int64_t> room = out.subspan(std::min(count, out.size()));
    if (continued == 0 && size >= 8 && size <= room.size()) {
      widen(packed.data(), size, room.data());
      count += size;
      packed = packed.subspan(size);
      continue;
    }
    const Window window(continued, size);
    if (window.is_malformed()) return kMalformed;
    if (window.count() + kOverwrite <= room.size()) {
      decode_window(packed.data(), window, room.data());
    } else if (!room.empty()) {
      decode_window(packed.data(), window, last_values);
      std::copy_n(last_values, std::min(window.count(), room.size()), room.data());
    }
    count += window.count();
    packed = packed.subspan(window.size());
  }
  return count;
}

size_t decode(Bytes packed, std::span<int64_t> out) {
  if (packed.size() >= 8 && packed.size() <= out.size() && all_one_byte(packed)) {
    widen(packed.data(), packed.size(), out.data());
    return packed.size();
  }
  if (packed.size() < PaddedEnd::kChunk) return kPortable.decode(packed, out);
  return decode_windows(packed, out);
}

uint8_t* encode(std::span<const int64_t> values, uint8_t* out) {
  // Once a run has shown a longer value, testing for one-byte values would only be mispredicted.
  uint64_t seen = 0;
  for (; values.size() >= 8; values = values.subspan(8)) {
    prefetch_ahead(values.data());
    uint64_t bits = 0;
    for (size_t i = 0; i < 8; ++i) bits |= values[i];
    seen |= bits;
    if (seen >> 7 == 0) {
      narrow_8(values.data(), out);
      out += 8;
    } else if (bits >> 28 == 0) {
      out = encode_short_8(values.data(), out);
    } else {
      for (size_t i = 0; i < 8; ++i) out = encode_any(values[i], out);
    }
  }
  for (const int64_t value : values) out = encode_any(value, out);
  return out;
}
