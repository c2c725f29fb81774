// A regular file that is read once, in order.
#pragma once

#include "record/file_version.h"

namespace tfrio::record {

// It ends at the size that it had when it was opened.
class File final : public Input {
 public:
  // Reads a duplicate of `descriptor`.
  File(const std::string& path, int descriptor) : file_(path, descriptor), version_(file_) {}

  std::optional<uint64_t> size() const override { return version_.size(); }
  void confirm() override { version_.check(file_); }

  size_t read(uint64_t offset, std::span<uint8_t> into) override {
    const uint64_t left = *size() - std::min(offset, *size());
    return file_.read(offset, into.first(std::min<uint64_t>(into.size(), left)));
  }

 private:
  Descriptor file_;
  FileVersion version_;
};

}  // namespace tfrio::record
