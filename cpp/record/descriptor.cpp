#include "record/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace tfrio::record {
namespace {

// Some systems refuse a read of 2 GiB or more.
constexpr size_t kLargestRead = size_t{1} << 30;

}  // namespace

// A pipe may have taken the file's place, and opening one would otherwise wait for a writer.
Descriptor::Descriptor(const std::string& path)
    : path_(path), number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (number_ < 0) throw FileError(errno, path_);
}

Descriptor::Descriptor(const std::string& path, int number)
    : path_(path), number_(::fcntl(number, F_DUPFD_CLOEXEC, 0)) {
  if (number_ < 0) throw FileError(errno, path_);
}

Descriptor::~Descriptor() { ::close(number_); }

struct stat Descriptor::status() const {
  struct stat status;
  if (::fstat(number_, &status) != 0) throw FileError(errno, path_);
  return status;
}

size_t Descriptor::read(uint64_t offset, std::span<uint8_t> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = ::pread(number_, into.data() + done,
                                  std::min(into.size() - done, kLargestRead), offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw FileError(errno, path_);
    if (count > 0) done += count;
  }
  return done;
}

}  // namespace tfrio::record
