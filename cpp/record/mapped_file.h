// A regular file that is read at random, again and again. A data set can have more files than a
// process may open or map, so all of these together stay within a share of each limit.
#pragma once

#include <memory>

#include "record/file_version.h"

namespace tfrio::record {

// It is opened when first read, and mapped once it has been read often. Threads and forked
// processes may share it.
class MappedFile final : public Input {
 public:
  explicit MappedFile(std::shared_ptr<FileVersion> version);
  ~MappedFile() override;

  std::optional<uint64_t> size() const override { return version_->size(); }
  size_t read(uint64_t offset, std::span<uint8_t> into) override;
  Bytes view() override;
  void confirm() override;
  void release() override;

 private:
  std::shared_ptr<Descriptor> if_open() const;
  std::shared_ptr<Descriptor> open();
  void switch_to_copy(uint64_t original);
  void map();

  const std::shared_ptr<FileVersion> version_;
  const size_t slot_;                   // Among the open files of the process.
  std::atomic<uint64_t> identity_ = 0;  // Of the file that reads have come from, or 0.
  std::atomic<bool> is_replaced_ = false;
  std::atomic<uint64_t> views_asked_for_ = 0;
  std::atomic<bool> has_tried_mapping_ = false;
  std::atomic<uint8_t*> mapping_ = nullptr;
};

}  // namespace tfrio::record
