#include "wire/varint.h"

#include <doctest.h>

#include <random>
#include <vector>

#include "tests/guarded.h"
#include "wire/varint_kernels.h"

namespace tfrio::wire {
namespace {

using Values = std::vector<int64_t>;
using Packed = std::vector<uint8_t>;

constexpr size_t kMaxSize = 4096, kAlignments = 64;
// With this much more room than the values need, a kernel keeps to its quickest path.
constexpr size_t kSpareRoom = 64;

// Values of `min_bits` to `max_bits` bits, with one of any size in every `outlier_period`.
struct Mix {
  int min_bits, max_bits;
  size_t outlier_period = SIZE_MAX;
};

constexpr Mix kMixes[] = {{1, 7}, {1, 21}, {1, 28}, {1, 56}, {1, 64}, {64, 64}, {1, 7, 75}};

Values draw(Mix mix, size_t count) {
  std::mt19937_64 random(count);
  Values values(count);
  for (int64_t& value : values) {
    const Mix from = random() % mix.outlier_period == 0 ? Mix{1, 64} : mix;
    const int bits = from.min_bits + random() % (from.max_bits - from.min_bits + 1);
    value = static_cast<int64_t>(random() >> (64 - bits));
  }
  return values;
}

Packed pack(std::span<const int64_t> values) {
  Packed packed(encoding_room(values.size()));
  packed.resize(kPortable.encode(values, packed.data()) - packed.data());
  return packed;
}

template <typename T>
bool starts_with(const T* actual, std::span<const T> expected) {
  return std::equal(expected.begin(), expected.end(), actual);
}

// Holds every kernel to the portable one's reading of some bytes, with guards around both sides.
class Decoding {
 public:
  explicit Decoding(Bytes packed) : packed_(packed), expected_(packed.size()) {
    count_ = kPortable.decode(packed, expected_);
  }

  size_t count() const { return count_; }

  void check(size_t room, size_t alignments = 1) const {
    static const std::vector<Kernel> kernels = supported_kernels();
    static test::Guarded<uint8_t> input(kMaxSize + kAlignments);
    for (const Kernel& kernel : kernels) {
      INFO(kernel.name, " on ", packed_.size(), " bytes, with room for ", room);
      check(kernel, input.before_guard(packed_), output().last(room));
      // The portable kernel reads single bytes, and is slow.
      for (size_t offset = 0; offset < (kernel.name == "portable" ? 1 : alignments); ++offset) {
        check(kernel, input.after_guard(packed_, offset), output().subspan(offset % 8, room));
      }
    }
  }

 private:
  static std::span<int64_t> output() {
    static test::Guarded<int64_t> memory(kMaxSize + kAlignments);
    return memory.all();
  }

  void check(const Kernel& kernel, Bytes packed, std::span<int64_t> out) const {
    std::memset(out.data(), 0x55, out.size_bytes());
    REQUIRE_EQ(kernel.decode(packed, out), count_);
    if (count_ == kMalformed) return;
    REQUIRE_UNARY(
        starts_with(out.data(), std::span(expected_).first(std::min(count_, out.size()))));
  }

  Bytes packed_;
  Values expected_;
  size_t count_;
};

TEST_CASE("varints are those of protobuf's specification") {
  const Values values{0, 1, 150, -2};
  const Packed packed{0, 1, 0x96, 1, 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1};
  CHECK(pack(values) == packed);
  Values decoded(values.size());
  CHECK_EQ(decode_varints(packed, decoded), values.size());
  CHECK(decoded == values);
}

TEST_CASE("varint_size is what write_varint writes, on both sides of every power of two") {
  for (int bit = 0; bit < 64; ++bit) {
    for (const uint64_t value : {(uint64_t{1} << bit) - 1, uint64_t{1} << bit}) {
      uint8_t bytes[kMaxVarintSize];
      CHECK_EQ(bytes + varint_size(value), write_varint(value, bytes));
    }
  }
}

TEST_CASE(
    "every varint kernel decodes as the portable one at all lengths to 4 KiB and all alignments") {
  std::vector<Packed> runs;
  for (const Mix& mix : kMixes) runs.push_back(pack(draw(mix, kMaxSize)));
  for (size_t size = 0; size <= kMaxSize; ++size) {
    for (size_t i = 0; i < runs.size(); ++i) {
      Packed packed(runs[i].begin(), runs[i].begin() + size);
      if (size > 0) packed.back() &= 0x7f;
      const Decoding decoding(packed);
      REQUIRE_NE(decoding.count(), kMalformed);
      // The mixes take turns at the alignments.
      decoding.check(decoding.count(), size % runs.size() == i ? kAlignments : 1);
      decoding.check(decoding.count() + kSpareRoom);
    }
  }
}

TEST_CASE("every varint kernel counts the values that it has no room for") {
  for (const Mix& mix : kMixes) {
    for (const size_t count : {1, 7, 16, 63, 64, 65, 150}) {
      const Packed packed = pack(draw(mix, count));
      const Decoding decoding(packed);
      REQUIRE_EQ(decoding.count(), count);
      for (size_t room = 0; room < count + 20; ++room) decoding.check(room);
    }
  }
}

TEST_CASE("every varint kernel takes ten bytes, padded or overflowing, and refuses more") {
  for (size_t before = 0; before < 140; ++before) {
    for (const size_t continued : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 63, 64, 200}) {
      for (const uint8_t last : {0x00, 0x01, 0x7e, 0x7f}) {
        Packed packed(before, 5);
        packed.insert(packed.end(), continued, 0x80 | last);
        const Decoding unfinished(packed);
        REQUIRE_EQ(unfinished.count(), kMalformed);
        unfinished.check(packed.size());
        unfinished.check(packed.size() + kSpareRoom);

        packed.insert(packed.end(), {last, 1, 2});
        const Decoding finished(packed);
        REQUIRE_EQ(finished.count(), continued < kMaxVarintSize ? before + 3 : kMalformed);
        finished.check(packed.size());
        finished.check(packed.size() + kSpareRoom);
        finished.check(0);
      }
    }
  }
}

TEST_CASE(
    "every varint kernel encodes as the portable one at all lengths to 4 KiB and all alignments") {
  constexpr size_t kMaxCount = kMaxSize / sizeof(int64_t);
  const std::vector<Kernel> kernels = supported_kernels();
  test::Guarded<int64_t> input(kMaxCount + kAlignments);
  test::Guarded<uint8_t> output(encoding_room(kMaxCount) + kAlignments);
  for (const Mix& mix : kMixes) {
    for (size_t count = 0; count <= kMaxCount; ++count) {
      const Values values = draw(mix, count);
      const Packed expected = pack(values);
      for (const Kernel& kernel : kernels) {
        INFO(kernel.name, " on ", count, " values of up to ", mix.max_bits, " bits");
        const auto check = [&](std::span<const int64_t> from, uint8_t* to) {
          std::memset(to, 0x55, expected.size());
          REQUIRE_EQ(kernel.encode(from, to), to + expected.size());
          REQUIRE_UNARY(starts_with<uint8_t>(to, expected));
        };
        check(input.before_guard(values), output.all().last(encoding_room(count)).data());
        for (size_t offset = 0; offset < kAlignments; ++offset) {
          check(input.after_guard(values, offset % 8), &output.all()[offset]);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tfrio::wire
