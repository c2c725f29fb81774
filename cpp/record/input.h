// Where the bytes of one file come from: a descriptor, a mapping, memory or a stream.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

#include "base/bytes.h"

namespace tfrio::record {

// Thrown by an input whose bytes cannot be trusted from here on.
struct InputDamage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FileError : std::system_error {
  FileError(int error_number, std::string file_path)
      : std::system_error(error_number, std::generic_category()), path(std::move(file_path)) {}

  std::string path;
};

// An input that knows its size may be read anywhere, by several threads, and fills `into` unless
// it ends first. One that does not is a stream: it is read in order, and may return fewer bytes.
class Input {
 public:
  virtual ~Input() = default;

  virtual std::optional<uint64_t> size() const = 0;

  // Returns the number of bytes read, which is 0 only at the end.
  virtual size_t read(uint64_t offset, std::span<uint8_t> into) = 0;

  // All the bytes, if they can be had in memory. They may change or vanish at any moment, so the
  // only safe use is to copy them under bus_guard::run.
  virtual Bytes view() { return {}; }

  // Throws InputDamage if what has been read may come from another version of the file.
  virtual void confirm() {}

  // Closes what a later read can open again.
  virtual void release() {}
};

// Bytes that are already in memory, and must outlive this.
class Memory final : public Input {
 public:
  explicit Memory(Bytes bytes) : bytes_(bytes) {}

  std::optional<uint64_t> size() const override { return bytes_.size(); }
  Bytes view() override { return bytes_; }

  size_t read(uint64_t offset, std::span<uint8_t> into) override {
    const Bytes rest = bytes_.subspan(std::min<uint64_t>(offset, bytes_.size()));
    const size_t count = std::min(rest.size(), into.size());
    copy_bytes(rest.first(count), into.data());
    return count;
  }

 private:
  Bytes bytes_;
};

}  // namespace tfrio::record
