// A record is: length (8 bytes), masked CRC of the length (4), payload, masked CRC of the payload
// (4), all little-endian. A file is records end to end, with no header, index or terminator.
#pragma once

#include <stdexcept>
#include <string>

#include "base/bytes.h"
#include "crc32c/crc32c.h"

namespace tfrio::record {

inline constexpr size_t kHeaderSize = 12;
inline constexpr size_t kFooterSize = 4;
inline constexpr size_t kFramingSize = kHeaderSize + kFooterSize;

inline uint64_t payload_size(const uint8_t* header) { return load<uint64_t>(header); }

inline bool header_is_sound(const uint8_t* header) {
  return crc32c::mask(crc32c::of_word(payload_size(header))) == load<uint32_t>(header + 8);
}

// The footer must follow `payload` in memory.
inline bool payload_is_sound(Bytes payload) {
  return crc32c::mask(crc32c::of(payload)) == load<uint32_t>(payload.data() + payload.size());
}

// Frames the payload that stands kHeaderSize bytes after `header`, and returns the record's end.
inline uint8_t* seal(uint8_t* header, size_t size) {
  uint8_t* payload = header + kHeaderSize;
  store<uint64_t>(header, size);
  store(header + 8, crc32c::mask(crc32c::of_word(size)));
  store(payload + size, crc32c::mask(crc32c::of({payload, size})));
  return payload + size + kFooterSize;
}

// Calls `visit` with each whole frame of `bytes`, or until it returns false, and returns the bytes
// after that. It goes by lengths alone, so it is for bytes that are trusted or are checked later.
template <typename Visit>
Bytes for_each_frame(Bytes bytes, Visit visit) {
  while (bytes.size() >= kFramingSize &&
         payload_size(bytes.data()) <= bytes.size() - kFramingSize) {
    const size_t extent = payload_size(bytes.data()) + kFramingSize;
    const Bytes frame = bytes.first(extent);
    bytes = bytes.subspan(extent);
    if constexpr (std::is_void_v<decltype(visit(frame))>) {
      visit(frame);
    } else if (!visit(frame)) {
      break;
    }
  }
  return bytes;
}

struct Location {
  const std::string* path;  // Lives as long as whatever produced the record.
  uint64_t number;
  uint64_t offset;
};

struct Record {
  const uint8_t* data;  // The payload, followed by its footer; null if it is yet to be read.
  size_t size;
  Location location;

  Bytes payload() const { return {data, size}; }
};

// What a caller needs of a payload. Recovery has to check every one, so it always reads them.
enum class Need {
  kChecked,
  kRead,      // The caller checks it, perhaps on another thread.
  kLocation,  // As kRead, but a large payload of a file is left unread.
};

// From this size on, a read of its own for a record costs less than reading it in passing.
inline constexpr uint64_t kLargePayload = 32 << 10;

struct ReadOptions {
  bool check_crc = true;
  uint64_t max_record_size = uint64_t{1} << 31;
  bool recover = false;                 // Skip and report damage rather than throw DataLoss.
  void (*check_interrupt)() = nullptr;  // Called now and then during long work. It may throw.
};

struct DataLoss : std::runtime_error {
  DataLoss(const Location& where, const std::string& reason)
      : std::runtime_error(reason), path(*where.path), number(where.number), offset(where.offset) {}

  std::string path;
  uint64_t number;
  uint64_t offset;
};

struct Damage {
  std::string path;
  uint64_t start;
  uint64_t end;
  std::string reason;
};

inline constexpr const char* kBadLength = "the length does not match its checksum";
inline constexpr const char* kBadPayload = "the payload does not match its checksum";
inline constexpr const char* kFileShrank = "the file shrank while it was being read";
inline constexpr const char* kFileChanged =
    "the file was replaced or written to after it was opened; open it again";

inline std::string over_limit(uint64_t size, const ReadOptions& options) {
  return "the record claims " + std::to_string(size) + " bytes, over the max_record_size of " +
         std::to_string(options.max_record_size);
}

}  // namespace tfrio::record
