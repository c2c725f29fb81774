#include "record/table.h"

#include <doctest.h>

#include <numeric>
#include <random>

#include "base/random.h"
#include "record/mapped_file.h"
#include "tests/records.h"
#include "tests/temporary_file.h"

namespace tfrio::record {
namespace {

constexpr int64_t kRecords = 500;

std::string payload_of(int64_t number, char filler = 'a') {
  return std::to_string(number) + std::string(number % 50, filler);
}

struct Data {
  explicit Data(char filler = 'a') {
    for (int64_t number = 0; number < kRecords; ++number) {
      bytes += test::frame(payload_of(number, filler));
      offsets.push_back(bytes.size());
    }
  }

  Table table(std::shared_ptr<Input> input, bool is_indexed = false) const {
    return Table(
        {std::make_shared<Shard>(Shard{"data", std::move(input), offsets, 0, 0, is_indexed})});
  }

  std::string bytes;
  std::vector<int64_t> offsets{0};
};

std::shared_ptr<Input> mapped(const test::TemporaryFile& file) {
  return std::make_shared<MappedFile>(std::make_shared<FileVersion>(Descriptor(file.path())));
}

std::vector<int64_t> shuffled() {
  std::vector<int64_t> indices(kRecords);
  std::iota(indices.begin(), indices.end(), 0);
  std::shuffle(indices.begin(), indices.end(), std::mt19937_64(1));
  return indices;
}

size_t count_right(const Table& table, const std::vector<int64_t>& indices) {
  const Table::Rows rows = table.read(indices, {}, Need::kChecked);
  size_t right = 0;
  for (size_t row = 0; row < indices.size(); ++row) {
    const Record& record = rows.records[row];
    right += record.data && as_text(record.payload()) == payload_of(indices[row]);
  }
  CHECK_EQ(right + rows.faults.size(), indices.size());
  return right;
}

TEST_CASE("a table gives the records asked for, from a mapping or from memory") {
  const Data data;
  const test::TemporaryFile file(data.bytes);
  for (const auto& input :
       {mapped(file), std::shared_ptr<Input>(new Memory(as_bytes(data.bytes)))}) {
    const Table table = data.table(input);
    CHECK_EQ(count_right(table, shuffled()), kRecords);
    CHECK_EQ(count_right(table, {7, 8, 9, 9, 499, 0}), 6);
    CHECK_THROWS_AS(table.read(std::vector<int64_t>{kRecords}, {}, Need::kRead), std::out_of_range);
    CHECK_THROWS_AS(table.locate(-1), std::out_of_range);
  }
}

TEST_CASE("a mapped file that shrinks or is written anew is data loss") {
  const Data data;
  for (const std::string& other : {std::string(), data.bytes.substr(0, 5000), Data('b').bytes}) {
    const test::TemporaryFile file(data.bytes);
    const Table table = data.table(mapped(file));
    REQUIRE_EQ(count_right(table, shuffled()), kRecords);
    file.write(other);
    CHECK_THROWS_AS(table.read(shuffled(), {.recover = true}, Need::kChecked), DataLoss);
  }
}

TEST_CASE("a shuffle over many files confirms few of them, and gives no changed record") {
  struct Counted final : Input {
    explicit Counted(const test::TemporaryFile& its_file) : file(mapped(its_file)) {}
    std::optional<uint64_t> size() const override { return file->size(); }
    size_t read(uint64_t at, std::span<uint8_t> into) override { return file->read(at, into); }
    Bytes view() override { return file->view(); }
    void confirm() override {
      ++confirmations;
      file->confirm();
    }

    std::shared_ptr<Input> file;
    int confirmations = 0;
  };
  const Data data;
  for (const std::string& other : {std::string(), data.bytes.substr(0, 5000), Data('b').bytes}) {
    const test::TemporaryFile first(data.bytes), second(data.bytes);
    const auto counted = std::make_shared<Counted>(second);
    const auto shard_of = [&](std::shared_ptr<Input> input) {
      return std::make_shared<Shard>(Shard{.path = "data",
                                           .input = std::move(input),
                                           .offsets = data.offsets,
                                           .checksums = std::make_unique<KnownChecksums>()});
    };
    const Table table({shard_of(mapped(first)), shard_of(counted)});
    std::vector<int64_t> indices{0};
    for (const int64_t index : shuffled()) indices.push_back(kRecords + index);
    for (int read = 0; read < 200; ++read) {
      CHECK(table.read(indices, {}, Need::kChecked).faults.empty());
    }
    CHECK_LT(counted->confirmations, 100);
    second.write(other);
    CHECK_THROWS_AS(table.read(indices, {.recover = true}, Need::kChecked), DataLoss);
  }
}

TEST_CASE("a mapped file may grow") {
  const Data data;
  const test::TemporaryFile file(data.bytes);
  const Table table = data.table(mapped(file));
  file.write(data.bytes + test::frame("more"));
  CHECK_EQ(count_right(table, shuffled()), kRecords);
}

TEST_CASE("content that ends early costs the records that it lacks, and no others") {
  const Data data;
  std::vector<int64_t> in_order(kRecords);
  std::iota(in_order.begin(), in_order.end(), 0);
  for (int64_t size = data.offsets[100]; size < data.offsets[101]; ++size) {
    // A copy of the exact size lets AddressSanitizer see any read past it.
    const std::vector<uint8_t> cut(data.bytes.begin(), data.bytes.begin() + size);
    const Table table = data.table(std::make_shared<Memory>(cut));
    CHECK_EQ(count_right(table, shuffled()), 100);
    CHECK_EQ(count_right(table, in_order), 100);
  }
}

TEST_CASE("an index that disagrees with a sound record cannot be recovered from") {
  Data data;
  data.offsets[11] += 1;
  for (const bool is_indexed : {false, true}) {
    const Table table = data.table(std::make_shared<Memory>(as_bytes(data.bytes)), is_indexed);
    const Table::Rows rows = table.read(std::vector<int64_t>{10, 11, 12}, {}, Need::kChecked);
    REQUIRE_EQ(rows.faults.size(), 2);
    CHECK_EQ(rows.faults[0].is_recoverable, !is_indexed);
    CHECK(rows.faults[1].is_recoverable);
  }
}

TEST_CASE("a permutation gives each position the same image, alone or among others") {
  for (const uint64_t count : {1, 2, 255, 257, 1000}) {
    const Permutation permutation(count, 5);
    std::vector<uint64_t> positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    std::vector<uint64_t> together = positions, alone = positions;
    permutation.apply(together);
    for (uint64_t& position : alone) permutation.apply({&position, 1});
    CHECK_UNARY(together == alone);
    CHECK_UNARY(std::ranges::is_permutation(together, positions));
  }
}

}  // namespace
}  // namespace tfrio::record
