// An open file, as the system sees it.
#pragma once

#include <sys/stat.h>

#include "record/input.h"

namespace tfrio::record {

// Every failure is a FileError.
class Descriptor {
 public:
  explicit Descriptor(const std::string& path);
  // Holds a duplicate of `number`.
  Descriptor(const std::string& path, int number);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  const std::string& path() const { return path_; }
  struct stat status() const;

  // Fills `into` unless the file ends first, and returns the number of bytes read.
  size_t read(uint64_t offset, std::span<uint8_t> into) const;

 private:
  std::string path_;
  int number_;
};

}  // namespace tfrio::record
