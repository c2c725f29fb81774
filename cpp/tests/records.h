// Files in memory, and what the scanner makes of them. The fuzz targets use these too.
#pragma once

#include <string>
#include <vector>

#include "record/scanner.h"

namespace tfrio::test {

inline std::string frame(std::string_view payload) {
  std::string bytes(payload.size() + record::kFramingSize, '\0');
  auto* header = reinterpret_cast<uint8_t*>(bytes.data());
  copy_bytes(as_bytes(payload), header + record::kHeaderSize);
  record::seal(header, payload.size());
  return bytes;
}

// A sound header that claims `size` bytes.
inline std::string header(uint64_t size) {
  std::string bytes(record::kHeaderSize, '\0');
  store(&bytes[0], size);
  store(&bytes[8], crc32c::mask(crc32c::of_word(size)));
  return bytes;
}

// Acts as a file, or with a `chunk` as a stream that gives so many bytes at a time.
class MemoryInput final : public record::Input {
 public:
  MemoryInput(std::string bytes, size_t chunk) : bytes_(std::move(bytes)), chunk_(chunk) {}

  std::optional<uint64_t> size() const override {
    return chunk_ ? std::nullopt : std::optional(bytes_.size());
  }

  size_t read(uint64_t offset, std::span<uint8_t> into) override {
    if (offset >= bytes_.size()) return 0;
    const size_t wanted = chunk_ ? std::min(chunk_, into.size()) : into.size();
    return bytes_.copy(reinterpret_cast<char*>(into.data()), wanted, offset);
  }

 private:
  std::string bytes_;
  size_t chunk_;
};

inline record::Segment segment_of(std::string bytes, size_t chunk = 0) {
  record::Segment segment;
  segment.path = "memory";
  segment.input = std::make_shared<MemoryInput>(std::move(bytes), chunk);
  return segment;
}

struct Scan {
  std::vector<std::string> payloads;
  std::vector<uint64_t> offsets;
  std::vector<record::Damage> damage;
  std::optional<record::DataLoss> loss;
};

inline Scan scan(const record::Segment& segment, const record::ReadOptions& options = {}) {
  Scan result;
  record::Scanner scanner(segment, &segment.path, options, result.damage);
  try {
    for (record::Record record; scanner.next(record, record::Need::kChecked);) {
      result.payloads.emplace_back(as_text(record.payload()));
      result.offsets.push_back(record.location.offset);
    }
  } catch (const record::DataLoss& loss) {
    result.loss = loss;
  }
  return result;
}

}  // namespace tfrio::test
