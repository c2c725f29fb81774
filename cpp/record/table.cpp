#include "record/table.h"

#include <pthread.h>
#include <sys/resource.h>

#include <mutex>

namespace tfrio::record {
namespace {

constexpr const char* kStale = ": the file is damaged, or its index is stale";

// Guards the open files of all tables. It is held across fork, or a child could inherit it locked.
std::mutex open_files_mutex;
[[maybe_unused]] const int fork_guard =
    ::pthread_atfork([] { open_files_mutex.lock(); }, [] { open_files_mutex.unlock(); },
                     [] { open_files_mutex.unlock(); });

size_t open_file_budget() {
  rlimit limit{256, 256};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 8, 1, 128);
}

// How much of an entry to read: of one over the limit, only the header, to tell what is wrong.
uint64_t bytes_to_read(uint64_t extent, const ReadOptions& options) {
  const bool is_too_large =
      extent > kFramingSize && extent - kFramingSize > options.max_record_size;
  return is_too_large ? kHeaderSize : extent;
}

// Says why `bytes` are not a sound record of `extent` bytes, if they are not.
std::optional<std::string> find_fault(Bytes bytes, uint64_t extent, const ReadOptions& options) {
  if (bytes.size() < bytes_to_read(extent, options)) {
    return std::string("the file ends before this record does") + kStale;
  }
  if (extent < kFramingSize) return "these " + std::to_string(extent) + " bytes are no record";
  if (options.check_crc && !header_is_sound(bytes.data())) {
    return std::string(kBadLength) + kStale;
  }
  const uint64_t size = payload_size(bytes.data());
  if (size != extent - kFramingSize) {
    return "expected a payload of " + std::to_string(extent - kFramingSize) + " bytes, found " +
           std::to_string(size) + kStale;
  }
  if (size > options.max_record_size) return over_limit(size, options);
  if (options.check_crc && !payload_is_sound(bytes.subspan(kHeaderSize, size))) return kBadPayload;
  return std::nullopt;
}

}  // namespace

Table::Table(std::vector<Shard> shards, Fetch fetch)
    : shards_(std::move(shards)), fetch_(std::move(fetch)), open_files_(open_file_budget()) {
  for (const Shard& shard : shards_) {
    if (shard.offsets.empty()) throw std::invalid_argument("a file's offsets must include its end");
    first_records_.push_back(size() + shard.offsets.size() - 1);
    total_bytes_ += shard.offsets.back();
  }
}

Table::Entry Table::find(int64_t index) const {
  if (index < 0 || static_cast<uint64_t>(index) >= size()) {
    throw std::out_of_range("there is no record " + std::to_string(index) + " among " +
                            std::to_string(size()));
  }
  const auto after =
      std::upper_bound(first_records_.begin(), first_records_.end(), static_cast<uint64_t>(index));
  const size_t shard = after - first_records_.begin() - 1;
  const uint64_t number = index - first_records_[shard];
  const int64_t start = shards_[shard].offsets[number];
  const int64_t end = shards_[shard].offsets[number + 1];
  if (start < 0 || end < start) throw std::invalid_argument("record offsets must ascend");
  return {shard,
          {&shards_[shard].path, number, static_cast<uint64_t>(start)},
          static_cast<uint64_t>(end - start)};
}

Buffer Table::read(std::span<const int64_t> indices, const ReadOptions& options,
                   std::vector<Record>& records, std::vector<Damage>& damage) const {
  std::vector<Entry> entries;
  entries.reserve(indices.size());
  size_t total = 0;
  for (const int64_t index : indices) {
    const Entry& entry = entries.emplace_back(find(index));
    if (__builtin_add_overflow(total, bytes_to_read(entry.extent, options), &total)) {
      throw std::bad_alloc();
    }
  }

  // Records that are neighbours in both the batch and the file share one read.
  Buffer memory(total);
  std::vector<Range> ranges;
  std::vector<size_t> range_of_entry;
  for (const Entry& entry : entries) {
    const size_t count = bytes_to_read(entry.extent, options);
    if (ranges.empty() || ranges.back().shard != entry.shard ||
        ranges.back().offset + ranges.back().into.size() != entry.location.offset) {
      ranges.push_back({entry.shard, entry.location.offset, {memory.end(), size_t{0}}});
    }
    ranges.back().into = {ranges.back().into.data(), ranges.back().into.size() + count};
    range_of_entry.push_back(ranges.size() - 1);
    memory.commit(count);
  }
  fetch_ ? fetch_(ranges) : read_files(ranges);

  for (size_t i = 0; i < entries.size(); ++i) {
    const auto& [shard, location, extent] = entries[i];
    const Range& range = ranges[range_of_entry[i]];
    const Bytes bytes =
        range.into.subspan(std::min<uint64_t>(location.offset - range.offset, range.into.size()));
    if (std::optional<std::string> fault = find_fault(bytes, extent, options)) {
      if (!options.recover) throw DataLoss(location, *fault);
      damage.push_back({*location.path, location.offset, location.offset + extent, *fault});
    } else {
      records.push_back({bytes.data() + kHeaderSize, extent - kFramingSize, location});
    }
  }
  return memory;
}

void Table::read_files(std::span<Range> ranges) const {
  // Going file by file opens each once, however few of them can stay open.
  std::vector<Range*> order;
  for (Range& range : ranges) order.push_back(&range);
  if (shards_.size() > 1) std::ranges::sort(order, {}, &Range::shard);

  std::shared_ptr<File> file;
  for (size_t i = 0; i < order.size(); ++i) {
    Range& range = *order[i];
    if (i == 0 || range.shard != order[i - 1]->shard) file = open(range.shard);
    range.into = range.into.first(file->read(range.offset, range.into));
  }
}

std::shared_ptr<File> Table::open(size_t shard) const {
  auto& slot = open_files_[shard % open_files_.size()];
  {
    const std::lock_guard lock(open_files_mutex);
    if (slot.second && slot.first == shard) return slot.second;
  }
  const auto file = std::make_shared<File>(shards_[shard].path);
  std::pair evicted{shard, file};
  const std::lock_guard lock(open_files_mutex);
  slot.swap(evicted);
  return file;
}

}  // namespace tfrio::record
