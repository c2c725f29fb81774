// Randomness that is the same on every platform and in every release, since saved loader state
// depends on it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace tfrio {

// The SplitMix64 generator.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  static constexpr uint64_t mix(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
  }

  uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }
  uint64_t below(uint64_t bound) { return next() % bound; }

 private:
  uint64_t state_;
};

// A permutation of the numbers below `count`, in constant memory: a Feistel network permutes the
// numbers below a power of two, and is applied again while the result is out of range.
class Permutation {
 public:
  Permutation(uint64_t count, uint64_t key) : count_(count) {
    // With few bits, a Feistel network reaches only some permutations, and those unevenly.
    const int bits = std::max<int>(std::bit_width(count - 1), kFewestBits);
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
    Random random(Random::mix(key));
    for (uint64_t& round_key : keys_) round_key = random.next();
  }

  // Needs position < count.
  uint64_t operator()(uint64_t position) const {
    do {
      uint64_t low = position & mask(low_bits_);
      uint64_t high = position >> low_bits_;
      for (size_t round = 0; round < keys_.size(); round += 2) {
        low ^= Random::mix(high + keys_[round]) & mask(low_bits_);
        high ^= Random::mix(low + keys_[round + 1]) & mask(high_bits_);
      }
      position = high << low_bits_ | low;
    } while (position >= count_);
    return position;
  }

 private:
  static constexpr int kFewestBits = 8;
  static constexpr uint64_t mask(int bits) { return (uint64_t{1} << bits) - 1; }

  uint64_t count_;
  int low_bits_;
  int high_bits_;
  std::array<uint64_t, 6> keys_;
};

}  // namespace tfrio
