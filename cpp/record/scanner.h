// The one scanner: finds the records of one input, checks them, and gets past damage.
#pragma once

#include <vector>

#include "record/format.h"
#include "record/window.h"

namespace tfrio::record {

// What an index or a data set's metadata says of a file. Only that can show a cut between records.
struct Stated {
  std::optional<uint64_t> records;
  uint64_t least_size = 0;
  std::string if_smaller;  // The reason given for a file that ends before `least_size`.
};

// A run of records in one input.
struct Segment {
  std::string path;
  std::shared_ptr<Input> input;
  // Damage in a compressed stream can repeat earlier records, checksums and all, so nothing after
  // it is read.
  bool compressed = false;
  std::string hint;  // What the file looks like: the reason given for damage at its first byte.
  uint64_t start = 0;
  uint64_t first_record = 0;
  uint64_t skip = 0;
  std::optional<uint64_t> take;
  bool takes_last = false;  // The input must end after the records taken.
  Stated stated;
};

class Scanner {
 public:
  // Records point to `path`. Under recovery, what is skipped is added to `damage`.
  Scanner(const Segment& segment, const std::string* path, const ReadOptions& options,
          std::vector<Damage>& damage, ReadAhead* ahead = nullptr);

  // Returns false at the end, and throws DataLoss. A payload lasts until the next call, or for as
  // long as the block() of window() is shared.
  bool next(Record& record, Need need) {
    return next_buffered(record, need) || next_unbuffered(record, need);
  }

  // As next(), but it never reads, blocks or throws: false means only that next() must decide.
  bool next_buffered(Record& record, Need need) {
    if (window_.size() < kFramingSize) return false;
    const uint8_t* header = window_.data();
    const uint64_t size = payload_size(header);
    if (size > std::min<uint64_t>(window_.size() - kFramingSize, options_.max_record_size)) {
      return false;
    }
    if (options_.check_crc && !header_is_sound(header)) return false;
    if (checks_payload(need) && !payload_is_sound({header + kHeaderSize, size})) return false;
    accept(record);
    return true;
  }

  const Window& window() const { return window_; }
  Location location() const { return {path_, number_, window_.offset()}; }

 private:
  enum class Verdict { kSound, kUnread, kEnd, kCutHeader, kLength, kTooLarge, kCut, kPayload };

  bool checks_payload(Need need) const {
    return options_.check_crc && (need == Need::kChecked || options_.recover);
  }

  void accept(Record& record) {
    const size_t size = payload_size(window_.data());
    record = {window_.data() + kHeaderSize, size, location()};
    window_.consume(size + kFramingSize);
    ++number_;
  }

  bool next_unbuffered(Record& record, Need need);
  void check_end();
  Verdict examine(Need need);
  std::string describe(Verdict verdict) const;
  Verdict skip_damage(Verdict verdict);
  void step_over(Verdict verdict);
  uint64_t known_size(Verdict verdict);
  bool ends_at_boundary(uint64_t extent);
  void find_header();
  void discard(uint64_t count);

  Window window_;
  const std::string* path_;
  ReadOptions options_;
  std::vector<Damage>& damage_;
  bool compressed_;
  std::string hint_;
  Stated stated_;
  uint64_t number_;
  uint64_t bytes_rescanned_ = 0;  // Of damaged records that were then searched inside.
  uint64_t bytes_examined_ = 0;   // For signs of nesting.
  bool finished_ = false;
};

}  // namespace tfrio::record
