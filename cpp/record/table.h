// Random access to the records of many files, given where each starts.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/buffer.h"
#include "record/format.h"
#include "record/input.h"

namespace tfrio::record {

class Table {
 public:
  struct Shard {
    std::string path;
    std::span<const int64_t> offsets;  // Of each record and of the end. Must outlive the table.
  };

  struct Range {
    size_t shard;
    uint64_t offset;
    std::span<uint8_t> into;  // Shortened by whoever reads it, if the file ends first.
  };
  using Fetch = std::function<void(std::span<Range>)>;

  // Without `fetch`, it reads the shards' paths as local files.
  explicit Table(std::vector<Shard> shards, Fetch fetch = nullptr);

  uint64_t size() const { return first_records_.back(); }

  // Throws std::out_of_range, as read() does.
  Location locate(int64_t index) const { return find(index).location; }

  // Reads and checks records, appends them to `records`, and returns the memory that they are in.
  // Under recovery, a damaged one goes to `damage` instead. Any thread may call it.
  Buffer read(std::span<const int64_t> indices, const ReadOptions& options,
              std::vector<Record>& records, std::vector<Damage>& damage) const;

  uint64_t mean_record_size() const { return size() == 0 ? 0 : total_bytes_ / size(); }

 private:
  struct Entry {
    size_t shard;
    Location location;
    uint64_t extent;
  };

  Entry find(int64_t index) const;
  void read_files(std::span<Range> ranges) const;
  std::shared_ptr<File> open(size_t shard) const;

  std::vector<Shard> shards_;
  std::vector<uint64_t> first_records_{0};
  uint64_t total_bytes_ = 0;
  Fetch fetch_;
  // Shard i can only be in slot i modulo the size. For random access that is as good as any policy.
  mutable std::vector<std::pair<size_t, std::shared_ptr<File>>> open_files_;
};

}  // namespace tfrio::record
