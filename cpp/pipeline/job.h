// The unit of parallel work: a few whole batches, planned in order and then run on any thread.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "example/decoder.h"
#include "record/format.h"
#include "record/input.h"

namespace tfrio::pipeline {

// A ParseFailure, and the record that it is in.
struct RecordFailure : example::ParseFailure {
  RecordFailure(const example::ParseFailure& failure, const record::Location& where)
      : ParseFailure(failure), path(*where.path), number(where.number) {}

  std::string path;
  uint64_t number;
};

struct Job {
  // Enough work to make handing it to another thread cheap, and little enough to stay in cache.
  static constexpr size_t kTargetBytes = 256 << 10;
  static constexpr size_t kTargetRecords = 4096;

  struct Unread {
    size_t row;
    std::shared_ptr<record::Input> file;
    uint8_t* home = nullptr;  // If given, room for payload and footer, to be decoded in place.
  };

  struct Damaged {
    size_t before_batch;
    record::Damage damage;
  };

  // Counts towards the target, since a tiny record can decode into large defaults.
  size_t default_bytes_per_row = 0;

  // Batch i ends at row batch_ends[i]. Rows after the last batch are checked but not decoded.
  std::vector<size_t> batch_ends;
  std::vector<record::Record> records;
  std::vector<int64_t> indices;  // Stand for `records` until a table's feed has fetched them.
  std::vector<Unread> unread;
  bool needs_check = false;  // The payloads' checksums are yet to be checked.

  // The memory that the records are in.
  std::vector<std::shared_ptr<Buffer>> blocks;
  std::vector<Buffer> copies;

  std::vector<Damaged> damage;
  std::exception_ptr error;  // Comes after all batches, and ends the feed.
  bool is_last = false;
  std::optional<example::Decoder> decoder;
  std::shared_ptr<void> attachment;  // Whatever the pipeline's Decode made.

  // Reads what is unread, checks and decodes. A failure becomes `error`.
  void decode(const example::Schema& schema);

  // Frees the payloads, and with them any strings that the columns view.
  void release_records() {
    blocks.clear();
    copies.clear();
  }

  // Keeps the batches that end by `row`, and makes `failure` what follows them.
  void fail_at(size_t row, std::exception_ptr failure);
};

class Feed {
 public:
  virtual ~Feed() = default;

  // Decides what the next job holds. It is called by one thread at a time. If it throws, the whole
  // batches planned so far still count.
  virtual void plan(Job& job) = 0;

  // These do the reading that need not be sequential: before planning, when so many jobs are
  // waiting to be planned, and after.
  virtual void read_ahead(size_t /*jobs*/) {}
  virtual void fetch(Job& /*job*/) {}

  // Whether planning is at present most of the work and may block, as decompressing a stream is.
  virtual bool plans_slowly() const { return false; }
};

}  // namespace tfrio::pipeline
