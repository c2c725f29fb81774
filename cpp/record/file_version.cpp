#include "record/file_version.h"

#include <array>
#include <cerrno>
#include <chrono>
#include <thread>

#include "base/random.h"
#include "record/scanner.h"

namespace tfrio::record {
namespace {

// A write that appends sets the file's time before it sets its size.
constexpr std::chrono::milliseconds kTimeForAppend{20};

uint64_t combine(uint64_t hash, uint64_t value) {
  return Random::mix(Random::mix(hash) ^ value) | 1;
}

uint64_t identity_of(const struct stat& status) { return combine(status.st_dev, status.st_ino); }

uint64_t stamp_of(const struct stat& status) {
#ifdef __APPLE__
  const timespec time = status.st_mtimespec;
#else
  const timespec time = status.st_mtim;
#endif
  return combine(combine(combine(identity_of(status), status.st_size), time.tv_sec), time.tv_nsec);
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

uint64_t add_to_digest(uint64_t digest, const Record& record, Input& input) {
  uint8_t footer[kFooterSize] = {};
  if (!record.data) input.read(record.location.offset + kHeaderSize + record.size, footer);
  const uint32_t checksum = load<uint32_t>(record.data ? record.data + record.size : footer);
  return digest * 0x9e3779b97f4a7c15 + (record.size << 32 | checksum) + 1;
}

FileVersion::FileVersion(const Descriptor& file) : path_(file.path()) {
  const struct stat status = file.status();
  content_ = {static_cast<uint64_t>(status.st_size), ends_checksum(file, status.st_size)};
  remember(status);
}

void FileVersion::check() {
  struct stat status;
  if (::stat(path_.c_str(), &status) != 0) {
    // A file that was removed or moved away is still what it was, for whoever has it open.
    if (errno == ENOENT || errno == ENOTDIR) return;
    throw FileError(errno, path_);
  }
  if (stamp_of(status) != stamp_) check(Descriptor(path_));
}

void FileVersion::check(const Descriptor& file) {
  struct stat status = file.status();
  if (stamp_of(status) == stamp_) return;
  if (static_cast<uint64_t>(status.st_size) < content_.size) throw InputDamage(kFileShrank);
  if (!may_have_same_start(status)) {
    std::this_thread::sleep_for(kTimeForAppend);
    status = file.status();
  }
  const bool is_same = may_have_same_start(status)
                           ? ends_checksum(file, content_.size) == content_.ends_checksum
                           : has_same_records(file);
  if (!is_same) throw InputDamage(kFileChanged);
  remember(status);
}

bool FileVersion::may_have_same_start(const struct stat& status) const {
  const uint64_t size = status.st_size;
  if (stamp_ == 0) return size >= content_.size;
  return stamp_of(status) == stamp_ || (identity_of(status) == identity_ && size > size_);
}

bool FileVersion::has_same_records(const Descriptor& file) const {
  if (content_.records_digest == 0) return false;
  Segment segment;
  segment.input = std::make_shared<Start>(file, content_.size);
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
  return digest == content_.records_digest;
}

void FileVersion::remember(const struct stat& status) {
  identity_ = identity_of(status);
  size_ = status.st_size;
  stamp_ = stamp_of(status);
}

}  // namespace tfrio::record
