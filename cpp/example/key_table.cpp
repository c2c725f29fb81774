#include "example/key_table.h"

namespace tfrio::example {
namespace {

constexpr size_t kSlotsPerKey = 8;
constexpr int kMultipliersTried = 16;
constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// A copy of a key that can be read as one in a record is.
class PaddedKey {
 public:
  explicit PaddedKey(std::string_view key) : text_(std::string(kLookBehind, 0).append(key)) {}

  Bytes bytes() const { return as_bytes(text_).subspan(kLookBehind); }

 private:
  std::string text_;
};

}  // namespace

KeyTable::KeyTable(std::vector<std::string> keys) : keys_(std::move(keys)) {
  std::ranges::sort(keys_);
  keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  keys_.emplace(keys_.begin());  // Stands for kUnknown.
  shift_ = 64 - std::bit_width(keys_.size() * kSlotsPerKey - 1);

  // Each collision is a mispredicted branch in every record, so look for a hash that has none.
  uint64_t best = kGoldenRatio;
  size_t fewest = fill(best);
  for (int attempt = 1; attempt < kMultipliersTried && fewest > 0; ++attempt) {
    const size_t collisions = fill(multiplier_ * kGoldenRatio);
    if (collisions < fewest) best = multiplier_;
    fewest = std::min(fewest, collisions);
  }
  if (multiplier_ != best) fill(best);
}

uint32_t KeyTable::find(std::string_view key) const {
  return find_in_record(PaddedKey(key).bytes());
}

// Returns the number of collisions.
size_t KeyTable::fill(uint64_t multiplier) {
  multiplier_ = multiplier;
  // With spare slots at the end, no key has to wrap around.
  slots_.assign((size_t{1} << (64 - shift_)) + keys_.size(), {});
  size_t collisions = 0;
  for (uint32_t number = 1; number < keys_.size(); ++number) {
    const PaddedKey key(keys_[number]);
    const Ends ends = ends_of(key.bytes());
    size_t i = hash(key.bytes(), ends) >> shift_;
    for (; slots_[i].number != kUnknown; ++i) {
      slots_[i].overflows = true;
      ++collisions;
    }
    slots_[i] = {ends, key.bytes().size(), number};
  }
  return collisions;
}

}  // namespace tfrio::example
