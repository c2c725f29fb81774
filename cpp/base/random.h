// Randomness that is the same on every platform and in every release, since saved loader state
// depends on it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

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

  // Replaces each position, which must be below `count`, by its image.
  void apply(std::span<uint64_t> positions) const {
    for (size_t first = 0; first < positions.size(); first += kGroupSize) {
      apply_to_group(positions.subspan(first, std::min(kGroupSize, positions.size() - first)));
    }
  }

 private:
  static constexpr size_t kGroupSize = 256;

  // One position's rounds each wait for the last, and whether it needs more is a coin toss. Taking
  // a group through each round together, with no branch, is several times as fast.
  void apply_to_group(std::span<uint64_t> positions) const {
    std::array<uint64_t, kGroupSize> low, high;
    std::array<size_t, kGroupSize> places;
    const auto start_over = [&](size_t slot, size_t place) {
      low[slot] = positions[place] & mask(low_bits_);
      high[slot] = positions[place] >> low_bits_;
      places[slot] = place;
    };
    size_t pending = positions.size();
    for (size_t i = 0; i < pending; ++i) start_over(i, i);
    while (pending > 0) {
      for (size_t round = 0; round < keys_.size(); round += 2) {
        for (size_t i = 0; i < pending; ++i) {
          low[i] ^= Random::mix(high[i] + keys_[round]) & mask(low_bits_);
        }
        for (size_t i = 0; i < pending; ++i) {
          high[i] ^= Random::mix(low[i] + keys_[round + 1]) & mask(high_bits_);
        }
      }
      size_t out_of_range = 0;
      for (size_t i = 0; i < pending; ++i) {
        const size_t place = places[i];
        positions[place] = high[i] << low_bits_ | low[i];
        start_over(out_of_range, place);
        out_of_range += positions[place] >= count_;
      }
      pending = out_of_range;
    }
  }

  static constexpr int kFewestBits = 8;
  static constexpr uint64_t mask(int bits) { return (uint64_t{1} << bits) - 1; }

  uint64_t count_;
  int low_bits_;
  int high_bits_;
  std::array<uint64_t, 6> keys_;
};

// Picks a fraction of the numbers from 0 on, evenly but with no pattern: they are cut into runs of
// about 1 / fraction, and one of each run is picked at random.
class Picks {
 public:
  // Up to here, rounding leaves the runs in order.
  static constexpr int64_t kMostNumbers = int64_t{1} << 50;

  Picks(double fraction, uint64_t key)
      : spacing_(std::min(1 / fraction, 2.0 * kMostNumbers)), key_(Random::mix(key)) {}

  int64_t count_below(int64_t end) const {
    auto run = static_cast<int64_t>(end / spacing_);
    run -= start_of(run) > end;
    run += start_of(run + 1) <= end;
    const int64_t start = start_of(run);
    const int64_t pick = start + Random(key_ + run).below(start_of(run + 1) - start);
    return run + (pick < end);
  }

 private:
  // Rounds in integers, since a compiler may fuse a float's addition with the product.
  int64_t start_of(int64_t run) const { return (static_cast<int64_t>(2 * run * spacing_) + 1) / 2; }

  double spacing_;
  uint64_t key_;
};

}  // namespace tfrio
