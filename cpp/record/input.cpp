#include "record/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace tfrio::record {
namespace {

// Some systems refuse a read of 2 GiB or more.
constexpr size_t kLargestRead = size_t{1} << 30;

}  // namespace

File::File(const std::string& path) : path_(path) {
  adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

File::File(const std::string& path, int descriptor) : path_(path) {
  adopt(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

File::~File() { ::close(descriptor_); }

void File::adopt(int descriptor) {
  struct stat status;
  if (descriptor < 0 || ::fstat(descriptor, &status) != 0) {
    const int error = errno;
    if (descriptor >= 0) ::close(descriptor);
    throw FileError(error, path_);
  }
  descriptor_ = descriptor;
  size_ = status.st_size;
}

size_t File::read(uint64_t offset, std::span<uint8_t> into) {
  const size_t wanted = std::min<uint64_t>(into.size(), size_ - std::min(offset, size_));
  size_t done = 0;
  while (done < wanted) {
    const ssize_t count = ::pread(descriptor_, into.data() + done,
                                  std::min(wanted - done, kLargestRead), offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw FileError(errno, path_);
    if (count > 0) done += count;
  }
  return done;
}

}  // namespace tfrio::record
