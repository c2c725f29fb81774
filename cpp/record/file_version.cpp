#include "record/file_version.h"

#include <array>
#include <cerrno>
#include <thread>

#include "base/random.h"
#include "record/scanner.h"

namespace tfrio::record {
namespace {

// A write that appends sets the file's time before it sets its size.
constexpr std::chrono::milliseconds kWaitForAppend{10};
constexpr int kMostWaitsForAppend = 20;

// A file that keeps growing is scanned for no more than one part in so many of the time.
constexpr int kPauseBetweenScans = 20;

uint64_t combine(uint64_t hash, uint64_t value) {
  return Random::mix(Random::mix(hash) ^ value) | 1;
}

uint64_t combine(uint64_t hash, timespec time) {
  return combine(combine(hash, time.tv_sec), time.tv_nsec);
}

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

uint64_t hash_write(const struct stat& status) { return combine(status.st_size, status.st_mtim); }

// A program can set the time of writing back, but not the time at which the status changed.
uint64_t hash_status(const struct stat& status) {
  return combine(combine(hash_identity(status), hash_write(status)), status.st_ctim);
}

// A file ends in the checksum of its last record or, if it is compressed, of all its records.
uint32_t ends_checksum(const Descriptor& file, uint64_t size) {
  constexpr size_t kSampleSize = 64;
  std::array<uint8_t, 2 * kSampleSize> ends{};
  const size_t count = std::min<uint64_t>(size, kSampleSize);
  file.read(0, {ends.data(), count});
  file.read(size - count, {ends.data() + kSampleSize, count});
  return crc32c::of(ends);
}

// The first bytes of a file, of whichever version.
class Start final : public Input {
 public:
  Start(const Descriptor& file, uint64_t size) : file_(file), size_(size) {}

  std::optional<uint64_t> size() const override { return size_; }
  size_t read(uint64_t offset, std::span<uint8_t> into) override {
    return file_.read(offset, into);
  }

 private:
  const Descriptor& file_;
  uint64_t size_;
};

}  // namespace

uint64_t hash_identity(const struct stat& status) { return combine(status.st_dev, status.st_ino); }

uint64_t add_to_digest(uint64_t digest, const Record& record, Input& input) {
  uint8_t footer[kFooterSize] = {};
  if (!record.data) input.read(record.location.offset + kHeaderSize + record.size, footer);
  const uint32_t checksum = load<uint32_t>(record.data ? record.data + record.size : footer);
  return digest * 0x9e3779b97f4a7c15 + (record.size << 32 | checksum) + 1;
}

FileVersion::FileVersion(const Descriptor& file) : path_(file.path()) {
  const struct stat status = file.status();
  size_ = status.st_size;
  ends_checksum_ = ends_checksum(file, size_);
  accept(status);
}

FileVersion::FileVersion(std::string path, Saved saved)
    : path_(std::move(path)),
      size_(saved.size),
      ends_checksum_(saved.ends_checksum),
      records_digest_(saved.records_digest),
      last_write_(saved.last_write) {}

bool FileVersion::check() {
  struct stat status;
  if (::stat(path_.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return false;
    throw FileError(errno, path_);
  }
  if (hash_status(status) != last_status_) check(Descriptor(path_));
  return true;
}

void FileVersion::check(const Descriptor& file) {
  // This comes before the status, since another thread may accept a later one meanwhile.
  const uint64_t size_before = last_size_;
  const bool is_first_check = last_status_ == 0;
  const struct stat status = file.status();
  if (hash_status(status) == last_status_) return;
  if (static_cast<uint64_t>(status.st_size) < size_) throw InputDamage(kFileShrank);

  if (ends_checksum(file, size_) != ends_checksum_) {
    // Damage to a payload there is no new version. Whoever reads that record will find it.
    if (records_digest_ == 0 || !has_same_records(file)) throw InputDamage(kFileChanged);
    accept(status);
  } else if (is_first_check && (records_digest_ == 0 || hash_write(status) == last_write_)) {
    accept(status);
  } else if (records_digest_ != 0) {
    check_records(file, status);
  } else {
    check_appended(file, status, size_before);
  }
}

void FileVersion::require() {
  try {
    check();
  } catch (const InputDamage& damage) {
    throw DataLoss({&path_, 0, 0}, damage.what());
  }
}

void FileVersion::check_records(const Descriptor& file, const struct stat& status) {
  const bool has_grown = static_cast<uint64_t>(status.st_size) > size_;
  const Clock::time_point start = Clock::now();
  // The status is not accepted, so the scan is only put off.
  if (has_grown && start < next_scan_of_grown_file_.load()) return;
  if (!has_same_records(file)) throw InputDamage(kFileChanged);
  if (has_grown) next_scan_of_grown_file_ = start + (Clock::now() - start) * kPauseBetweenScans;
  accept(status);
}

// Passes a file that has grown, or whose name, links, permissions or inode are all that changed. A
// FUSE mount gives a file a new inode number once the kernel has forgotten it.
void FileVersion::check_appended(const Descriptor& file, struct stat status, uint64_t size_before) {
  if (hash_identity(status) != last_identity_ && hash_write(status) != last_write_) {
    throw InputDamage(kFileChanged);
  }
  for (int waits = 0;
       hash_write(status) != last_write_ && static_cast<uint64_t>(status.st_size) <= size_before;) {
    if (++waits > kMostWaitsForAppend) throw InputDamage(kFileChanged);
    std::this_thread::sleep_for(kWaitForAppend);
    status = file.status();
  }
  accept(status);
}

bool FileVersion::has_same_records(const Descriptor& file) const {
  Segment segment;
  segment.input = std::make_shared<Start>(file, size_);
  std::vector<Damage> no_damage;
  Scanner scanner(segment, &path_, {.check_crc = false, .max_record_size = UINT64_MAX}, no_damage);
  uint64_t digest = 0;
  try {
    for (Record record; scanner.next(record, Need::kLocation);) {
      digest = add_to_digest(digest, record, *segment.input);
    }
  } catch (const DataLoss&) {
    return false;
  }
  return digest == records_digest_;
}

// Two threads must not mix their statuses. Neither waits, since a fork could make that a hang.
void FileVersion::accept(const struct stat& status) {
  if (is_accepting_.test_and_set()) return;
  last_identity_ = hash_identity(status);
  last_write_ = hash_write(status);
  last_size_ = status.st_size;
  last_status_ = hash_status(status);
  is_accepting_.clear();
}

}  // namespace tfrio::record
