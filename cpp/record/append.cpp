#include "record/append.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

namespace tfrio::record {
namespace {

// ext4 otherwise sets room aside page by page, which takes a third of a write's time. Elsewhere
// this can do harm: Btrfs stops compressing. A failure is left for the write to report.
void reserve([[maybe_unused]] int descriptor, [[maybe_unused]] size_t size) {
#ifdef __linux__
  constexpr size_t kSmallestWorthwhile = 256 << 10;
  struct statfs system;
  struct stat file;
  if (size >= kSmallestWorthwhile && ::fstatfs(descriptor, &system) == 0 &&
      system.f_type == EXT4_SUPER_MAGIC && ::fstat(descriptor, &file) == 0) {
    ::fallocate(descriptor, FALLOC_FL_KEEP_SIZE, file.st_size, size);
  }
#endif
}

}  // namespace

int append(int descriptor, std::span<Bytes> parts) {
  // macOS refuses to write 2 GiB at once.
  constexpr size_t kLargestWrite = 1 << 30;
  constexpr size_t kMostPartsAtOnce = 64;
  size_t size = 0;
  for (const Bytes part : parts) size += part.size();
  reserve(descriptor, size);
  while (size > 0) {
    iovec vectors[kMostPartsAtOnce];
    size_t count = 0, room = kLargestWrite;
    for (; count < std::min(parts.size(), kMostPartsAtOnce); ++count) {
      vectors[count] = {const_cast<uint8_t*>(parts[count].data()),
                        std::min(parts[count].size(), room)};
      room -= vectors[count].iov_len;
    }
    const ssize_t result = ::writev(descriptor, vectors, count);
    if (result < 0 && errno != EINTR) return errno;
    size_t written = std::max<ssize_t>(result, 0);
    size -= written;
    for (; !parts.empty() && parts.front().size() <= written; parts = parts.subspan(1)) {
      written -= parts.front().size();
    }
    if (written > 0) parts.front() = parts.front().subspan(written);
  }
  return 0;
}

}  // namespace tfrio::record
