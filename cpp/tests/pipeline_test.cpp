#include <doctest.h>

#include <numeric>
#include <random>

#include "pipeline/stream_feed.h"
#include "pipeline/table_feed.h"
#include "record/mapped_file.h"
#include "tests/messages.h"
#include "tests/records.h"
#include "tests/temporary_file.h"
#include "tests/workers.h"

namespace tfrio::pipeline {
namespace {

using Ids = std::vector<int64_t>;

constexpr size_t kRecords = 3000, kBatchSize = 32;
constexpr size_t kWorkerCounts[] = {0, 1, 3, 8};

// Records that say which they are in a number and in a string. Now and then one is large enough to
// be left unread by the scanner.
struct Data {
  Data() {
    for (int64_t id = 0; id < int64_t{kRecords}; ++id) {
      const std::string padding(id % 97 == 5 ? 70'000 : id % 1000, 'x');
      bytes += test::frame(test::example_of({{"id", test::int64_list({id})},
                                             {"name", test::bytes_list({std::to_string(id)})},
                                             {"padding", test::bytes_list({padding})}}));
      offsets.push_back(bytes.size());
    }
  }

  std::string bytes;
  std::vector<int64_t> offsets{0};
};

const Data& data() {
  static const Data shared;
  return shared;
}

Ids first_ids(size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

example::Schema make_schema() {
  std::vector<example::ColumnSpec> specs(2);
  specs[0].key = "id";
  specs[1].key = "name";
  specs[1].dtype = example::DType::kString;
  specs[0].width = specs[1].width = 1;
  specs[0].required = specs[1].required = true;
  return example::Schema(specs);
}

std::shared_ptr<Feed> feed_of(std::vector<record::Segment> segments, size_t shuffle_buffer = 0,
                              const record::ReadOptions& options = {}) {
  auto source = [segments, next = size_t{0}]() mutable {
    return next < segments.size() ? std::optional(segments[next++]) : std::nullopt;
  };
  StreamFeed::Batching batching;
  batching.batch_size = kBatchSize;
  batching.shuffle_buffer = shuffle_buffer;
  return std::make_shared<StreamFeed>(source, options, batching);
}

struct Outcome {
  Ids ids;
  size_t damaged = 0;
  std::exception_ptr error;
};

void collect(Job& job, Outcome& outcome) {
  const size_t rows = job.batch_ends.empty() ? 0 : job.batch_ends.back();
  for (size_t row = 0; row < rows; ++row) {
    const std::vector<example::Column>& columns = job.decoder->columns();
    const int64_t id = outcome.ids.emplace_back(columns[0].values.as<int64_t>()[row]);
    CHECK_UNARY(as_text(columns[1].values.as<Bytes>()[row]) == std::to_string(id));
  }
  outcome.damaged += job.damage.size();
  outcome.error = job.error;
}

// Takes jobs until the feed ends or there have been `most_jobs`.
Outcome consume(std::shared_ptr<Feed> feed, size_t workers, size_t most_jobs = SIZE_MAX) {
  const example::Schema schema = make_schema();
  feed->reading.schema = &schema;
  const auto queue = std::make_shared<pool::JobQueue>();
  queue->draw_from(std::move(feed), 2);
  const pool::Workers helpers(queue, workers);
  Outcome outcome;
  for (size_t jobs = 0; jobs < most_jobs;) {
    const std::unique_ptr<pool::Job> job = queue->next(std::chrono::milliseconds(10));
    if (!job) continue;
    ++jobs;
    collect(static_cast<Job&>(*job), outcome);
    if (job->is_last || job->error) break;
  }
  return outcome;
}

// For each number of workers, on a file and on a stream.
void for_each_setting(auto check) {
  for (const size_t workers : kWorkerCounts) {
    for (const size_t chunk : {0, 50'000}) {
      INFO(workers, " workers, chunks of ", chunk);
      check(workers, chunk);
    }
  }
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("records come in order across files and streams, on any number of threads") {
  const std::string& bytes = data().bytes;
  const size_t cut = data().offsets[1234];
  for_each_setting([&](size_t workers, size_t chunk) {
    const Outcome outcome =
        consume(feed_of({test::segment_of(bytes.substr(0, cut), chunk), test::segment_of(""),
                         test::segment_of(bytes.substr(cut))}),
                workers);
    CHECK_UNARY(outcome.ids == first_ids(kRecords));
    CHECK_UNARY_FALSE(outcome.error);
  });
}

TEST_CASE("a shuffle does not depend on the number of threads") {
  Ids shuffled = consume(feed_of({test::segment_of(data().bytes)}, 100), 0).ids;
  for_each_setting([&](size_t workers, size_t chunk) {
    CHECK_UNARY(consume(feed_of({test::segment_of(data().bytes, chunk)}, 100), workers).ids ==
                shuffled);
  });
  CHECK_UNARY(shuffled != first_ids(kRecords));
  std::sort(shuffled.begin(), shuffled.end());
  CHECK_UNARY(shuffled == first_ids(kRecords));
}

TEST_CASE("damage comes after the whole batches before it, or under recovery costs one record") {
  constexpr size_t kHit = 1500;
  Ids others = first_ids(kRecords);
  others.erase(others.begin() + kHit);
  for (const size_t byte_of_record : {0, 20}) {
    std::string bytes = data().bytes;
    bytes[data().offsets[kHit] + byte_of_record] ^= 1;
    for_each_setting([&](size_t workers, size_t chunk) {
      const Outcome strict = consume(feed_of({test::segment_of(bytes, chunk)}), workers);
      CHECK_UNARY(strict.ids == first_ids(kHit / kBatchSize * kBatchSize));
      REQUIRE_UNARY(strict.error);
      CHECK_THROWS_AS(std::rethrow_exception(strict.error), record::DataLoss);

      const Outcome recovered =
          consume(feed_of({test::segment_of(bytes, chunk)}, 0, {.recover = true}), workers);
      CHECK_UNARY(recovered.ids == others);
      CHECK_EQ(recovered.damaged, 1);
    });
  }
}

TEST_CASE("a record that does not parse comes after the whole batches before it") {
  constexpr size_t kHit = 2000;
  const std::string bytes = std::string(data().bytes).insert(data().offsets[kHit], test::frame(""));
  for_each_setting([&](size_t workers, size_t chunk) {
    const Outcome outcome = consume(feed_of({test::segment_of(bytes, chunk)}), workers);
    CHECK_UNARY(outcome.ids == first_ids(kHit / kBatchSize * kBatchSize));
    REQUIRE_UNARY(outcome.error);
    CHECK_THROWS_AS(std::rethrow_exception(outcome.error), RecordFailure);
  });
}

TEST_CASE("a pipeline can be stopped after any job") {
  for_each_setting([&](size_t workers, size_t chunk) {
    for (size_t jobs = 0; jobs < 5; ++jobs) {
      const Ids ids = consume(feed_of({test::segment_of(data().bytes, chunk)}), workers, jobs).ids;
      CHECK_GE(ids.size(), jobs * kBatchSize);
      CHECK_UNARY(ids == first_ids(ids.size()));
    }
  });
}

TEST_CASE("threads share a table of more files than it keeps open") {
  const test::TemporaryFile file(data().bytes);
  const auto version = std::make_shared<record::FileVersion>(record::Descriptor(file.path()));
  std::vector<std::shared_ptr<const record::Shard>> shards;
  for (int i = 0; i < 1100; ++i) {
    shards.push_back(std::make_shared<record::Shard>(
        record::Shard{file.path(), std::make_shared<record::MappedFile>(version), data().offsets}));
  }
  const auto table = std::make_shared<const record::Table>(shards);

  std::mt19937_64 random(1);
  TableFeed::Chunk chunk{table, Ids(100 * kBatchSize), Ids(100, kBatchSize)};
  Ids expected;
  for (int64_t& index : chunk.indices) {
    index = random() % table->size();
    expected.push_back(index % kRecords);
  }
  for (const size_t workers : kWorkerCounts) {
    auto source = [left = std::optional(chunk)]() mutable { return std::exchange(left, {}); };
    const Outcome outcome =
        consume(std::make_shared<TableFeed>(record::ReadOptions{}, source), workers);
    CHECK_UNARY(outcome.ids == expected);
  }
}

TEST_SUITE_END;

}  // namespace
}  // namespace tfrio::pipeline
