// Tells whether a file still holds what it held when it was opened. Checksums cannot: a file that
// is written anew with records of the same sizes is sound at every old offset.
#pragma once

#include <atomic>

#include "record/descriptor.h"
#include "record/format.h"

namespace tfrio::record {

// Adds the checksum of a record, perhaps still unread, to the digest of those before it.
uint64_t add_to_digest(uint64_t digest, const Record& record, Input& input);

// A file that has only grown is the same version, up to its old size. So is one that was touched or
// copied, if there is a digest to show it. Any thread may check a version.
class FileVersion {
 public:
  // What stays the same when a file is copied to another machine.
  struct Content {
    uint64_t size;
    uint32_t ends_checksum;
    uint64_t records_digest = 0;  // Known only if the file was scanned.
  };

  explicit FileVersion(const Descriptor& file);
  // The first file that is checked and has this content is taken for the version.
  FileVersion(std::string path, Content content) : path_(std::move(path)), content_(content) {}

  const std::string& path() const { return path_; }
  Content content() const { return content_; }

  // Call it before the version is shared.
  void learn_digest(uint64_t digest) { content_.records_digest = digest; }

  // These throw InputDamage. The first checks the file that has the name now, if any does.
  void check();
  void check(const Descriptor& file);

 private:
  bool may_have_same_start(const struct stat& status) const;
  bool has_same_records(const Descriptor& file) const;
  void remember(const struct stat& status);

  const std::string path_;
  Content content_;
  // Of the last status that was found right, or 0 before the first.
  std::atomic<uint64_t> stamp_ = 0;
  std::atomic<uint64_t> identity_ = 0;
  std::atomic<uint64_t> size_ = 0;
};

}  // namespace tfrio::record
