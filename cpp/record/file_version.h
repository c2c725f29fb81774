// Tells whether a file still holds what it held when it was opened. Checksums cannot: a file that
// is written anew with records of the same sizes is sound at every old offset.
#pragma once

#include <atomic>

#include "record/descriptor.h"

namespace tfrio::record {

// A file that has only grown is the same version, up to its old size. Any thread may check one.
class FileVersion {
 public:
  // What stays the same when a file is copied to another machine.
  struct Content {
    uint64_t size;
    uint32_t ends_checksum;
  };

  explicit FileVersion(const Descriptor& file);
  // The first file that is checked and has this content is taken for the version.
  FileVersion(std::string path, Content content) : path_(std::move(path)), content_(content) {}

  const std::string& path() const { return path_; }
  Content content() const { return content_; }

  // These throw InputDamage. The first checks the file that has the name now, if any does.
  void check();
  void check(const Descriptor& file);

 private:
  bool may_have_same_start(const struct stat& status) const;
  void remember(const struct stat& status);

  const std::string path_;
  Content content_;
  // Of the last status that was found right, or 0 before the first.
  std::atomic<uint64_t> stamp_ = 0;
  std::atomic<uint64_t> identity_ = 0;
  std::atomic<uint64_t> size_ = 0;
};

}  // namespace tfrio::record
