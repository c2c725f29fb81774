// Random access to the records of many files, given where each starts.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "base/buffer.h"
#include "record/format.h"
#include "record/input.h"
#include "record/known_checksums.h"

namespace tfrio::record {

// Neighbouring records of one file.
struct Shard {
  std::string path;
  std::shared_ptr<Input> input;
  std::span<const int64_t> offsets;  // In the file, of each record and of the end of the last.
  uint64_t input_start = 0;          // In the file, of the input's first byte.
  uint64_t first_record = 0;
  // An index, unlike a scan, can disagree with a sound record. That is never passed over as damage.
  bool is_indexed = false;
  // One table can hold the shards of several sources, and each keeps its own settings.
  bool check_crc = true;
  uint64_t max_record_size = UINT64_MAX;
  std::unique_ptr<KnownChecksums> checksums = nullptr;  // Of a whole file that may change.

  // Returns a reader's options as they apply to this shard.
  ReadOptions restrict(ReadOptions options) const {
    options.check_crc &= check_crc;
    options.max_record_size = std::min(options.max_record_size, max_record_size);
    return options;
  }
};

// The reason why `header` does not start a record of `extent` bytes, if it does not.
std::optional<std::string> header_fault(Bytes header, uint64_t extent, const ReadOptions& options);

// Any thread may use it.
class Table {
 public:
  struct Fault {
    size_t row;
    Damage damage;
    bool is_recoverable;
  };

  struct Unread {
    size_t row;
    const Shard* shard;
  };

  // A row for each record asked for, which holds only a location if it has a fault.
  struct Rows {
    std::vector<Record> records;
    std::vector<Fault> faults;
    std::vector<Unread> unread;  // Even their headers are yet to be checked.
    Buffer memory;
  };

  // Numbers the records through the shards.
  explicit Table(std::vector<std::shared_ptr<const Shard>> shards);
  ~Table();

  uint64_t size() const { return first_indices_.back(); }
  uint64_t mean_record_size() const { return size() == 0 ? 0 : total_bytes_ / size(); }
  bool checks_every_shard() const { return checks_every_shard_; }

  // These throw std::out_of_range. read() throws DataLoss if a file has changed.
  Location locate(int64_t index) const;
  Rows read(std::span<const int64_t> indices, const ReadOptions& options, Need need) const;

  // Copies the record at `offset` of an unread row's input from its view, if that is quicker than
  // reading it, and returns whether it did.
  bool copy_unread(Input& input, uint64_t offset, std::span<uint8_t> header,
                   std::span<uint8_t> rest) const;

 private:
  // The bytes of records that are neighbours in both the rows and a file.
  struct Run {
    size_t shard;
    uint64_t offset;  // In the shard's input.
    size_t size;
    size_t first_row;
    size_t end_row;
    const uint8_t* view = nullptr;        // Where they can be copied from, if they are in memory.
    const uint32_t* checksums = nullptr;  // Of its records, if they are known.
    size_t missing = 0;                   // How many of them the file turned out to lack.
  };

  size_t shard_of(int64_t index) const;
  std::vector<Run> find_runs(std::span<const int64_t> indices, const ReadOptions& options,
                             Need need, Rows& rows) const;
  void fetch(std::vector<Run>& runs, Rows& rows) const;
  bool copy_guarded(const std::function<void()>& copy) const;
  bool copy_from_views(std::span<const Run> runs, uint8_t* into) const;
  bool check(const Run& run, const uint8_t* frame, const ReadOptions& options, Need need,
             Rows& rows) const;
  void confirm(std::span<const Run* const> runs, const Rows& rows) const;

  std::vector<std::shared_ptr<const Shard>> shards_;
  std::vector<uint64_t> first_indices_{0};
  uint64_t total_bytes_ = 0;
  bool checks_every_shard_ = true;
  spare_blocks::User spare_blocks_;
  // After a view has had to wait for the disk, so many calls of read() do without views.
  mutable std::atomic<int> reads_without_views_ = 0;
};

}  // namespace tfrio::record
