#include "record/mapped_file.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <utility>

namespace tfrio::record {
namespace {

constexpr size_t kMostOpenFiles = 1024;
// An eighth of what Linux allows by default.
constexpr size_t kMostMappings = 8192;
// A page fault maps this much. So a mapping pays only once reads come back to the same parts.
constexpr size_t kBytesPerFault = 64 << 10;

struct OpenFile {
  const MappedFile* owner = nullptr;
  std::shared_ptr<Descriptor> file;
};

// It is never destroyed, since threads may still read while the process exits.
std::array<OpenFile, kMostOpenFiles>& open_files = *new std::array<OpenFile, kMostOpenFiles>;

// It is held across fork, or a child could inherit it locked.
std::mutex& open_files_mutex = *new std::mutex;
[[maybe_unused]] const int fork_guard =
    ::pthread_atfork([] { open_files_mutex.lock(); }, [] { open_files_mutex.unlock(); },
                     [] { open_files_mutex.unlock(); });

std::atomic<size_t> files_made = 0;
std::atomic<size_t> mappings = 0;
std::atomic<uint64_t> bytes_mapped = 0;

rlim_t limit_of(auto resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// A file can be in only one slot. For random access that is as good as any policy.
size_t slot_for_new_file() {
  return files_made++ % std::clamp<rlim_t>(limit_of(RLIMIT_NOFILE) / 8, 1, kMostOpenFiles);
}

// More than the machine's memory cannot all be cached, and would only cost page tables.
uint64_t most_bytes_mapped() {
  if (limit_of(RLIMIT_AS) != RLIM_INFINITY) return 0;
  return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
}

}  // namespace

MappedFile::MappedFile(std::shared_ptr<FileVersion> version)
    : version_(std::move(version)), slot_(slot_for_new_file()) {}

MappedFile::~MappedFile() {
  release();
  if (!mapping_) return;
  ::munmap(mapping_, *size());
  --mappings;
  bytes_mapped -= *size();
}

size_t MappedFile::read(uint64_t offset, std::span<uint8_t> into) {
  return open()->read(offset, into);
}

Bytes MappedFile::view() {
  if (is_replaced_) return {};
  if (!has_tried_mapping_ && ++views_asked_for_ > *size() / kBytesPerFault &&
      !has_tried_mapping_.exchange(true)) {
    map();
  }
  const uint8_t* mapping = mapping_;
  return mapping ? Bytes(mapping, *size()) : Bytes();
}

// A file that was moved or removed can still be checked, for as long as it is open.
void MappedFile::confirm() {
  if (!version_->check()) return version_->check(*open());
  const uint64_t identity = identity_;
  if (identity != 0 && identity != version_->identity()) switch_to_copy(identity);
}

// A sound copy has taken the file's name, which says nothing of what was read from the original.
// The mapping stays in place, since other threads may be copying from it.
void MappedFile::switch_to_copy(uint64_t original) {
  const std::shared_ptr<Descriptor> file = if_open();
  if (file && hash_identity(file->status()) == original) {
    version_->check(*file);
  } else if (mapping_ && !is_replaced_) {
    throw InputDamage(kFileChanged);
  }
  is_replaced_ = true;
  release();
  identity_ = 0;
}

void MappedFile::release() {
  OpenFile closed;  // Closing may be slow, so it happens after the lock is let go.
  const std::lock_guard lock(open_files_mutex);
  if (open_files[slot_].owner == this) std::swap(open_files[slot_], closed);
}

std::shared_ptr<Descriptor> MappedFile::if_open() const {
  const std::lock_guard lock(open_files_mutex);
  return open_files[slot_].owner == this ? open_files[slot_].file : nullptr;
}

std::shared_ptr<Descriptor> MappedFile::open() {
  if (std::shared_ptr<Descriptor> file = if_open()) return file;
  const auto file = std::make_shared<Descriptor>(version_->path());
  version_->check(*file);
  // A mapping keeps the first file in use. Without one, reads now come from this file alone.
  if (identity_ == 0 || !mapping_) identity_ = hash_identity(file->status());
  OpenFile evicted{this, file};
  const std::lock_guard lock(open_files_mutex);
  std::swap(open_files[slot_], evicted);
  return file;
}

// A mapping outlasts its descriptor. Where there can be no mapping, the file is read instead.
void MappedFile::map() {
  const uint64_t bytes = *size();
  if (mappings >= kMostMappings || bytes_mapped + bytes > most_bytes_mapped()) return;
  const std::shared_ptr<Descriptor> file = open();
  void* mapping = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file->number(), 0);
  if (mapping == MAP_FAILED) return;
  // A record that is not cached is to cost its own pages, and none of its neighbours'.
  ::madvise(mapping, bytes, MADV_RANDOM);
  ++mappings;
  bytes_mapped += bytes;
  mapping_ = static_cast<uint8_t*>(mapping);
}

}  // namespace tfrio::record
