// Where the bytes of one file come from.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

#include "base/bytes.h"

namespace tfrio::record {

// Thrown by a stream whose bytes are damaged from here on.
struct StreamDamage : std::runtime_error {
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
};

// A regular file, up to the size that it had when opened. It is read rather than mapped, because
// a mapped file that shrinks kills the process.
class File final : public Input {
 public:
  explicit File(const std::string& path);
  // Reads a duplicate of `descriptor`.
  File(const std::string& path, int descriptor);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override;

  std::optional<uint64_t> size() const override { return size_; }
  size_t read(uint64_t offset, std::span<uint8_t> into) override;

 private:
  void adopt(int descriptor);

  std::string path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

}  // namespace tfrio::record
