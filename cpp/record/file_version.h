// Tells whether a file still holds what it held when it was opened. Checksums cannot: a file that
// is written anew with records of the same sizes is sound at every old offset.
#pragma once

#include <atomic>
#include <chrono>

#include "record/descriptor.h"
#include "record/format.h"

namespace tfrio::record {

// Tells a file from a copy of it. It is never 0.
uint64_t hash_identity(const struct stat& status);

// Adds the checksum of a record, perhaps still unread, to the digest of those before it.
uint64_t add_to_digest(uint64_t digest, const Record& record, Input& input);

// A file that has only grown is the same version, up to its old size. When a file's status changes,
// its records are compared with their digest, so a touch or a copy is no change either. Without a
// digest only the ends can be compared, and any write but an append counts as a change.
//
// Any thread may use a version.
class FileVersion {
 public:
  // What still means something on another machine.
  struct Saved {
    uint64_t size;
    uint32_t ends_checksum;
    uint64_t records_digest;
    uint64_t last_write;
  };

  explicit FileVersion(const Descriptor& file);
  // Without a digest, the first file that is checked and has these ends is taken for the version.
  FileVersion(std::string path, Saved saved);

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  // Of the file that last passed a check.
  uint64_t identity() const { return last_identity_; }
  Saved save() const { return {size_, ends_checksum_, records_digest_, last_write_}; }

  // The digest must be of sound records that fill exactly size() bytes.
  void learn_digest(uint64_t digest) { records_digest_ = digest; }

  // These throw InputDamage. The first checks the file that has the name now, and returns false if
  // none does.
  bool check();
  void check(const Descriptor& file);
  // As check(), for a caller that is at no record: it throws DataLoss.
  void require();

 private:
  using Clock = std::chrono::steady_clock;

  void check_records(const Descriptor& file, const struct stat& status);
  void check_appended(const Descriptor& file, struct stat status, uint64_t size_before);
  bool has_same_records(const Descriptor& file) const;
  void accept(const struct stat& status);

  const std::string path_;
  uint64_t size_;
  uint32_t ends_checksum_;
  std::atomic<uint64_t> records_digest_ = 0;  // Known only if the file was scanned.
  std::atomic<Clock::time_point> next_scan_of_grown_file_{};

  // Of the status that was last accepted. All but the size are hashes, and 0 before the first.
  std::atomic<uint64_t> last_status_ = 0;
  std::atomic<uint64_t> last_identity_ = 0;
  std::atomic<uint64_t> last_write_ = 0;
  std::atomic<uint64_t> last_size_ = 0;
  std::atomic_flag is_accepting_;
};

}  // namespace tfrio::record
