// A reader's unit of parallel work: a few whole batches, planned in order and run on any thread.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "example/decoder.h"
#include "pool/pool.h"
#include "record/table.h"

namespace tfrio::pipeline {

// A ParseFailure, and the record that it is in.
struct RecordFailure : example::ParseFailure {
  RecordFailure(const example::ParseFailure& failure, const record::Location& where)
      : ParseFailure(failure), path(*where.path), number(where.number) {}

  std::string path;
  uint64_t number;
};

struct Job;

// What all jobs of one reader have in common.
struct Reading {
  record::ReadOptions options;
  const example::Schema* schema = nullptr;  // Without one, records are only read and checked.
  // Stands in for Job::decode, to do more before and after it on the same thread.
  std::function<void(Job&)> decode;
  std::shared_ptr<void> owner;  // Of the schema.
};

// Its `error` comes after all its batches, and ends the feed.
struct Job final : pool::Job {
  // Enough work to make handing it to another thread cheap, and little enough to stay in cache.
  static constexpr size_t kTargetBytes = 256 << 10;
  static constexpr size_t kTargetRecords = 4096;

  // A large payload, which is read only when it is about to be decoded.
  struct Unread {
    size_t row;
    std::shared_ptr<record::Input> input;
    uint64_t input_start = 0;   // In the file, of the input's first byte.
    uint8_t* into = nullptr;    // If given, room for payload and footer, to be decoded in place.
    uint8_t* memory = nullptr;  // Where it is read to, once that is settled.
    bool is_ready = false;      // It has been read and checked already.
  };

  struct Damaged {
    size_t before_batch;
    record::Damage damage;
    // With a table, the row that it cost, among those that were planned for that batch.
    std::optional<size_t> lost_row = std::nullopt;
  };

  explicit Job(const Reading& shared) : reading(shared) {}

  void run() override;

  // Reads what is unread, checks and decodes. A failure becomes `error`.
  void decode();

  // Frees the payloads, and with them any strings that the columns view.
  void release_records() {
    blocks.clear();
    copies.clear();
  }

  // Keeps the batches that end by `row`, and makes `failure` what follows them.
  void fail_at(size_t row, std::exception_ptr failure);

  // What a row decodes into beyond its own bytes, since a tiny record can have large defaults.
  size_t default_bytes_per_row() const {
    return reading.schema ? reading.schema->default_bytes_per_row() : 0;
  }

  const Reading& reading;

  // Batch i ends at row batch_ends[i]. Rows after the last batch are checked but not decoded.
  std::vector<size_t> batch_ends;
  std::vector<record::Record> records;
  std::vector<Unread> unread;

  // With a table, these stand for `records` until the job runs.
  std::shared_ptr<const record::Table> table;
  std::vector<int64_t> indices;

  // The memory that the records are in.
  std::vector<std::shared_ptr<Buffer>> blocks;
  std::vector<Buffer> copies;

  std::vector<Damaged> damage;
  std::optional<example::Decoder> decoder;
  std::shared_ptr<void> attachment;  // Whatever Reading::decode made.

 private:
  void fetch();
  void leave_out(std::span<record::Table::Fault> faults);
  void read_in_parallel();
  void read(const Unread& payload);
  bool must_check() const;
  static void check(const record::Record& record);
  void confirm_reads(size_t last_row);

  // Whether the table has checked the payloads already.
  bool is_checked_ = false;
};

class Feed : public pool::Feed {
 public:
  explicit Feed(const record::ReadOptions& options) { reading.options = options; }

  std::unique_ptr<pool::Job> plan() final;

  Reading reading;  // Settled before the first job is planned.

 protected:
  // Decides what the next job holds. If it throws, the whole batches planned so far still count.
  virtual void fill(Job& job) = 0;

 private:
  spare_blocks::User spare_blocks_;
};

}  // namespace tfrio::pipeline
