// A real file that lasts as long as the object.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace tfrio::test {

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& bytes) {
    ::close(::mkstemp(path_.data()));
    write(bytes);
  }
  ~TemporaryFile() { std::filesystem::remove(path_); }

  const std::string& path() const { return path_; }

  // Writes the same file anew, and makes sure that its time changes however coarse the clock is.
  void write(const std::string& bytes) const {
    const auto before = std::filesystem::last_write_time(path_);
    std::ofstream(path_, std::ios::binary) << bytes;
    std::filesystem::last_write_time(path_, before + std::chrono::seconds(1));
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "tfrio-XXXXXX";
};

}  // namespace tfrio::test
