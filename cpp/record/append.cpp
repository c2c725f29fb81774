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

int append(int descriptor, Bytes head, Bytes rest) {
  // macOS refuses to write 2 GiB at once.
  constexpr size_t kLargestWrite = 1 << 30;
  reserve(descriptor, head.size() + rest.size());
  while (!head.empty() || !rest.empty()) {
    const iovec parts[] = {
        {const_cast<uint8_t*>(head.data()), head.size()},
        {const_cast<uint8_t*>(rest.data()), std::min(rest.size(), kLargestWrite)}};
    const ssize_t count = ::writev(descriptor, parts, std::size(parts));
    if (count < 0 && errno != EINTR) return errno;
    if (count <= 0) continue;
    const size_t of_head = std::min<size_t>(count, head.size());
    head = head.subspan(of_head);
    rest = rest.subspan(count - of_head);
  }
  return 0;
}

}  // namespace tfrio::record
