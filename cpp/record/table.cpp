#include "record/table.h"

#include <sys/resource.h>

#include "record/bus_guard.h"

namespace tfrio::record {
namespace {

// Copying from a view saves a system call for each run, and costs a few for all of them.
constexpr size_t kFewestRunsForViews = 8;
constexpr size_t kLargestRunFromView = 16 << 10;
constexpr size_t kLargestUnreadFromView = 1 << 20;
// Page faults fetch cold data a page at a time, which is slower than reading it.
constexpr int kReadsWithoutViewsWhenCold = 64;

constexpr size_t kCacheLine = 64;
constexpr size_t kBytesPrefetched = 4 << 10;

constexpr const char* kEndsEarly = "the file ends before this record does";

std::string or_stale(const std::string& reason) {
  return reason + ": the file is damaged, or its index is stale";
}

// Into the second cache, which can wait for more lines at once than the first.
void prefetch(const uint8_t* address) { __builtin_prefetch(address, 0, 2); }

long faults_that_read_disk() {
  rusage usage{};
#ifdef RUSAGE_THREAD
  ::getrusage(RUSAGE_THREAD, &usage);
#else
  ::getrusage(RUSAGE_SELF, &usage);
#endif
  return usage.ru_majflt;
}

// Of an entry over the limit only the header is read, to tell what is wrong.
uint64_t bytes_to_read(uint64_t extent, uint64_t max_record_size) {
  const bool is_too_large = extent > kFramingSize && extent - kFramingSize > max_record_size;
  return is_too_large ? kHeaderSize : extent;
}

// `bytes` are those that could be read, from the start of the record on.
[[gnu::cold]] Table::Fault fault_of(size_t row, const Record& record, Bytes bytes,
                                    const Shard& shard, const ReadOptions& options) {
  const uint64_t extent = record.size + kFramingSize, start = record.location.offset;
  const std::string reason =
      header_fault(bytes, extent, shard.restrict(options))
          .value_or(bytes.size() < extent ? or_stale(kEndsEarly) : kBadPayload);
  const bool is_another_record = bytes.size() >= kHeaderSize && header_is_sound(bytes.data()) &&
                                 payload_size(bytes.data()) != record.size;
  return {
      row, {shard.path, start, start + extent, reason}, !(shard.is_indexed && is_another_record)};
}

}  // namespace

std::optional<std::string> header_fault(Bytes header, uint64_t extent, const ReadOptions& options) {
  if (extent < kFramingSize) return "these " + std::to_string(extent) + " bytes are no record";
  if (header.size() < kHeaderSize) return or_stale(kEndsEarly);
  if (options.check_crc && !header_is_sound(header.data())) return or_stale(kBadLength);
  const uint64_t size = payload_size(header.data());
  if (size != extent - kFramingSize) {
    return or_stale("expected a payload of " + std::to_string(extent - kFramingSize) +
                    " bytes, found " + std::to_string(size));
  }
  if (size > options.max_record_size) return over_limit(size, options);
  return std::nullopt;
}

Table::Table(std::vector<std::shared_ptr<const Shard>> shards) : shards_(std::move(shards)) {
  for (const auto& shard : shards_) {
    if (shard->offsets.empty()) throw std::invalid_argument("offsets must include the end");
    first_indices_.push_back(size() + shard->offsets.size() - 1);
    total_bytes_ += static_cast<uint64_t>(shard->offsets.back()) - shard->offsets.front();
    checks_every_shard_ &= shard->check_crc;
  }
}

Table::~Table() {
  for (const auto& shard : shards_) shard->input->release();
}

Location Table::locate(int64_t index) const {
  const size_t which = shard_of(index);
  const Shard& shard = *shards_[which];
  const uint64_t entry = index - first_indices_[which];
  return {&shard.path, shard.first_record + entry, static_cast<uint64_t>(shard.offsets[entry])};
}

Table::Rows Table::read(std::span<const int64_t> indices, const ReadOptions& options,
                        Need need) const {
  Rows rows;
  std::vector<Run> runs = find_runs(indices, options, need, rows);
  fetch(runs, rows);
  const uint8_t* bytes = rows.memory.data();
  // One run for each file that must be asked whether it has changed. The first run's file is always
  // asked, so that a change is soon noticed even where the records read are still the same.
  std::vector<const Run*> doubtful;
  std::vector<bool> is_doubtful(shards_.size());
  for (const Run& run : runs) {
    const bool is_known = check(run, bytes, options, need, rows);
    bytes += run.size;
    if ((is_known && !doubtful.empty()) || is_doubtful[run.shard]) continue;
    doubtful.push_back(&run);
    is_doubtful[run.shard] = true;
  }
  confirm(doubtful, rows);
  return rows;
}

// A binary search without branches, since a shuffle makes every one of them a coin toss.
inline size_t Table::shard_of(int64_t index) const {
  if (static_cast<uint64_t>(index) >= size()) [[unlikely]] {
    throw std::out_of_range("there is no record " + std::to_string(index) + " among " +
                            std::to_string(size()));
  }
  size_t first = 0;
  for (size_t count = shards_.size(); count > 1; count -= count / 2) {
    first += (first_indices_[first + count / 2] <= static_cast<uint64_t>(index)) * (count / 2);
  }
  return first;
}

// Gives each row its location and its size. The size wraps around if the entry is too short.
std::vector<Table::Run> Table::find_runs(std::span<const int64_t> indices,
                                         const ReadOptions& options, Need need, Rows& rows) const {
  // Each shard and each offset is likely to be a cache miss, so all are asked for before any is
  // needed.
  std::vector<size_t> shard_numbers(indices.size(), 0);
  for (size_t row = 0; row < indices.size(); ++row) {
    const Shard* shard = shards_[shard_numbers[row] = shard_of(indices[row])].get();
    __builtin_prefetch(&shard->offsets);
    __builtin_prefetch(&shard->checksums);
  }
  for (size_t row = 0; row < indices.size(); ++row) {
    const size_t which = shard_numbers[row];
    const Shard& shard = *shards_[which];
    const int64_t* offset = &shard.offsets[indices[row] - first_indices_[which]];
    __builtin_prefetch(offset);
    __builtin_prefetch(offset + 1);
    __builtin_prefetch(shard.checksums.get());
    __builtin_prefetch(shard.input.get());
  }

  std::vector<Run> runs;
  runs.reserve(indices.size());
  rows.records.resize(indices.size());
  bool may_extend = false;
  for (size_t row = 0; row < indices.size(); ++row) {
    const size_t which = shard_numbers[row];
    const Shard& shard = *shards_[which];
    const uint64_t entry = indices[row] - first_indices_[which];
    const int64_t start = shard.offsets[entry], end = shard.offsets[entry + 1];
    if (start < static_cast<int64_t>(shard.input_start) || end < start) {
      throw std::invalid_argument("record offsets must ascend");
    }
    const uint64_t extent = end - start,
                   size = bytes_to_read(extent, shard.restrict(options).max_record_size);
    rows.records[row].size = extent - kFramingSize;
    rows.records[row].location = {&shard.path, shard.first_record + entry,
                                  static_cast<uint64_t>(start)};

    const uint64_t offset = start - shard.input_start;
    const uint32_t* checksum = shard.checksums ? shard.checksums->find(entry) : nullptr;
    if (checksum) __builtin_prefetch(checksum);
    if (need == Need::kLocation && size >= kLargePayload && offset + size <= shard.input->size()) {
      rows.unread.push_back({row, &shard});
      may_extend = false;
    } else if (may_extend && indices[row] == indices[row - 1] + 1 && runs.back().shard == which) {
      runs.back().size += size;
      runs.back().end_row = row + 1;
      if (!checksum) runs.back().checksums = nullptr;
      may_extend = size == extent;
    } else {
      runs.emplace_back() = {which, offset, size, row, row + 1, nullptr, checksum};
      may_extend = size == extent;
    }
  }
  return runs;
}

// Puts the runs end to end in the rows' memory.
void Table::fetch(std::vector<Run>& runs, Rows& rows) const {
  const bool is_cold = reads_without_views_ > 0 && reads_without_views_-- > 0;
  const bool uses_views = !is_cold && runs.size() >= kFewestRunsForViews;
  const Run* current = nullptr;
  try {
    size_t total = 0;
    for (Run& run : runs) {
      current = &run;
      if (__builtin_add_overflow(total, run.size, &total)) throw std::bad_alloc();
      if (!uses_views || run.size > kLargestRunFromView) continue;
      const Bytes view = shards_[run.shard]->input->view();
      if (run.offset + run.size <= view.size()) run.view = view.data() + run.offset;
    }
    uint8_t* into = rows.memory.reserve(total);
    rows.memory.commit(total);
    const bool has_copied = uses_views && copy_from_views(runs, into);

    // Going file by file opens each once, however few of them can stay open.
    std::vector<std::pair<Run*, uint8_t*>> to_read;
    for (Run& run : runs) {
      if (!has_copied || !run.view) to_read.emplace_back(&run, into);
      into += run.size;
    }
    if (shards_.size() > 1) {
      std::ranges::sort(to_read, {}, [](const auto& pair) { return pair.first->shard; });
    }
    for (const auto& [run, memory] : to_read) {
      current = run;
      run->missing = run->size - shards_[run->shard]->input->read(run->offset, {memory, run->size});
    }
  } catch (const InputDamage& damage) {
    throw DataLoss(rows.records[current->first_row].location, damage.what());
  }
}

// Copying comes before checking, since a mapped file can change between two looks at it.
bool Table::copy_guarded(const std::function<void()>& copy) const {
  const long faults = faults_that_read_disk();
  const bool has_copied = bus_guard::run(copy);
  if (faults_that_read_disk() > faults) reads_without_views_ = kReadsWithoutViewsWhenCold;
  return has_copied;
}

bool Table::copy_unread(Input& input, uint64_t offset, std::span<uint8_t> header,
                        std::span<uint8_t> rest) const {
  const size_t size = header.size() + rest.size();
  if (reads_without_views_ > 0 || size > kLargestUnreadFromView) return false;
  const Bytes view = input.view();
  return offset + size <= view.size() && copy_guarded([&] {
           copy_bytes(view.subspan(offset, header.size()), header.data());
           copy_bytes(view.subspan(offset + header.size(), rest.size()), rest.data());
         });
}

bool Table::copy_from_views(std::span<const Run> runs, uint8_t* into) const {
  return copy_guarded([&] {
    auto ahead = runs.begin();
    size_t bytes_ahead = 0;
    for (const Run& run : runs) {
      for (; ahead != runs.end() && bytes_ahead < kBytesPrefetched + run.size; ++ahead) {
        bytes_ahead += ahead->size;
        if (!ahead->view) continue;
        for (size_t at = 0; at < ahead->size; at += kCacheLine) prefetch(ahead->view + at);
        prefetch(ahead->view + ahead->size - 1);
      }
      if (run.view) copy_bytes({run.view, run.size}, into);
      into += run.size;
      bytes_ahead -= run.size;
    }
  });
}

// Returns whether all the records are sound, and known to be of the version that was opened.
inline bool Table::check(const Run& run, const uint8_t* frame, const ReadOptions& options,
                         Need need, Rows& rows) const {
  const Shard& shard = *shards_[run.shard];
  const bool checks_crc = options.check_crc && shard.check_crc;
  bool is_known = run.checksums;
  size_t left = run.size - run.missing;
  for (size_t row = run.first_row; row < run.end_row; ++row) {
    Record& record = rows.records[row];
    const uint64_t extent = record.size + kFramingSize;
    const bool is_sound =
        extent >= kFramingSize && extent <= left && payload_size(frame) == record.size &&
        (!checks_crc ||
         (header_is_sound(frame) &&
          (need != Need::kChecked || payload_is_sound({frame + kHeaderSize, record.size}))));
    if (is_sound) {
      record.data = frame + kHeaderSize;
      is_known = is_known &&
                 load<uint32_t>(record.data + record.size) == run.checksums[row - run.first_row];
    } else {
      is_known = false;
      rows.faults.push_back(fault_of(row, record, {frame, left}, shard, options));
    }
    const size_t step = std::min<uint64_t>(extent, left);
    frame += step;
    left -= step;
  }
  return is_known;
}

void Table::confirm(std::span<const Run* const> runs, const Rows& rows) const {
  const KnownChecksums::Guard guard = [this](const std::function<void()>& copy) {
    return reads_without_views_ <= 0 && copy_guarded(copy) && reads_without_views_ <= 0;
  };
  for (const Run* run : runs) {
    const Shard& shard = *shards_[run->shard];
    try {
      if (shard.checksums && run != runs.front()) {
        shard.checksums->confirm(*shard.input, shard.offsets, guard);
      } else {
        shard.input->confirm();
      }
    } catch (const InputDamage& damage) {
      throw DataLoss(rows.records[run->first_row].location, damage.what());
    }
  }
}

}  // namespace tfrio::record
