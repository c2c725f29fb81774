#include "record/known_checksums.h"

#include "record/format.h"

namespace tfrio::record {
namespace {

// Learning so many checksums takes about as long as one confirmation.
constexpr size_t kRecordsPerConfirmation = 128;
// Reading a record of this size takes longer than confirming it.
constexpr uint64_t kLargestMeanSize = 16 << 10;
// The slices double, so that little is read from the disk if the file is not cached.
constexpr size_t kFirstSlice = 16;

}  // namespace

void KnownChecksums::confirm(Input& input, std::span<const int64_t> offsets, const Guard& guard) {
  const size_t records = offsets.size() - 1;
  const bool is_worth_learning = known_ < records &&
                                 ++confirmations_ > records / kRecordsPerConfirmation &&
                                 input.size().value_or(0) / records <= kLargestMeanSize;
  std::unique_lock lock(learning_, std::defer_lock);
  if (!is_worth_learning || !lock.try_lock()) return input.confirm();
  const size_t copied = copy_checksums(input.view(), offsets, guard);
  // What was copied counts only once the file is known not to have changed meanwhile.
  input.confirm();
  known_.store(copied, std::memory_order_release);
}

// Returns how many checksums there are now.
size_t KnownChecksums::copy_checksums(Bytes view, std::span<const int64_t> offsets,
                                      const Guard& guard) {
  const size_t records = offsets.size() - 1;
  size_t copied = known_;
  if (view.size() < kFooterSize) return copied;
  if (!checksums_) checksums_.reset(new uint32_t[records]);
  for (size_t slice = kFirstSlice; copied < records; slice *= 2) {
    const size_t stop = std::min(copied + slice, records);
    const auto copy = [&] {
      for (size_t record = copied; record < stop; ++record) {
        // An entry that does not end inside the file can hold no sound record, so any value does.
        const uint64_t end = std::clamp<uint64_t>(offsets[record + 1], kFooterSize, view.size());
        checksums_[record] = load<uint32_t>(view.data() + end - kFooterSize);
      }
    };
    if (!guard(copy)) {
      confirmations_ = 0;
      break;
    }
    copied = stop;
  }
  return copied;
}

}  // namespace tfrio::record
