#include "record/scanner.h"

#include <doctest.h>

#include "tests/records.h"

namespace tfrio::record {
namespace {

using test::frame;
using test::Scan;
using test::scan;
using test::segment_of;
using Payloads = std::vector<std::string>;

constexpr size_t kChunks[] = {0, 1, 7};  // A file, and streams.

struct Sample {
  explicit Sample(Payloads contents = {"first", "", std::string(150, 'x'), "last"})
      : payloads(std::move(contents)) {
    for (const std::string& payload : payloads) {
      bytes += frame(payload);
      bounds.push_back(bytes.size());
    }
  }

  size_t record_at(size_t offset) const {
    return std::upper_bound(bounds.begin(), bounds.end(), offset) - bounds.begin() - 1;
  }

  Payloads before(size_t record) const { return {payloads.begin(), payloads.begin() + record}; }

  Payloads payloads;
  std::string bytes;
  std::vector<uint64_t> bounds{0};
};

TEST_CASE("the scanner finds records of all sizes, however their bytes arrive") {
  Payloads payloads;
  for (size_t size = 0; size < 3'000'000; size = size * 2 + 1)
    payloads.emplace_back(size, 'a' + size % 23);
  const Sample sample(payloads);
  for (const size_t chunk : {0, 1'001, 1'000'000}) {
    const Scan result = scan(segment_of(sample.bytes, chunk));
    CHECK_UNARY(result.payloads == payloads);
    CHECK_UNARY(std::equal(result.offsets.begin(), result.offsets.end(), sample.bounds.begin()));
    CHECK_UNARY_FALSE(result.loss);
  }
}

TEST_CASE("a flipped bit stops the scanner at its record, or under recovery costs just that") {
  const Sample sample;
  for (size_t bit = 0; bit < 8 * sample.bytes.size(); ++bit) {
    std::string bytes = sample.bytes;
    bytes[bit / 8] ^= 1 << bit % 8;
    const size_t hit = sample.record_at(bit / 8);
    Payloads others = sample.payloads;
    others.erase(others.begin() + hit);
    for (const size_t chunk : kChunks) {
      INFO("bit ", bit, " in chunks of ", chunk);
      const Scan strict = scan(segment_of(bytes, chunk));
      CHECK_UNARY(strict.payloads == sample.before(hit));
      REQUIRE_UNARY(strict.loss);
      CHECK_EQ(strict.loss->number, hit);
      CHECK_EQ(strict.loss->offset, sample.bounds[hit]);

      const Scan recovered = scan(segment_of(bytes, chunk), {.recover = true});
      CHECK_UNARY(recovered.payloads == others);
      REQUIRE_EQ(recovered.damage.size(), 1);
      CHECK_EQ(recovered.damage[0].start, sample.bounds[hit]);
      CHECK_EQ(recovered.damage[0].end, sample.bounds[hit + 1]);
    }
  }
}

TEST_CASE("a cut inside a record is a loss, after the records before it") {
  const Sample sample;
  for (size_t size = 0; size < sample.bytes.size(); ++size) {
    const size_t hit = sample.record_at(size);
    for (const size_t chunk : kChunks) {
      INFO(size, " bytes in chunks of ", chunk);
      const Scan result = scan(segment_of(sample.bytes.substr(0, size), chunk));
      CHECK_UNARY(result.payloads == sample.before(hit));
      CHECK_EQ(result.loss.has_value(), size != sample.bounds[hit]);
    }
  }
}

TEST_CASE("a claimed length is not allocated, even with no limit") {
  for (const uint64_t claim : {uint64_t{1} << 40, UINT64_MAX - kFramingSize + 1, UINT64_MAX}) {
    for (const size_t chunk : kChunks) {
      const std::string bytes = test::header(claim) + "a few bytes";
      CHECK_UNARY(scan(segment_of(bytes, chunk), {.max_record_size = UINT64_MAX}).loss);
    }
  }
}

TEST_CASE("max_record_size admits a record of just that size") {
  const Scan result = scan(segment_of(frame("1234") + frame("12345")), {.max_record_size = 4});
  CHECK_UNARY(result.payloads == Payloads{"1234"});
  CHECK_UNARY(result.loss);
}

}  // namespace
}  // namespace tfrio::record
