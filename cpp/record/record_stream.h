// The records of many segments, one after another.
#pragma once

#include <deque>
#include <functional>

#include "record/scanner.h"

namespace tfrio::record {

// Opens the next segment, if there is one.
using SegmentSource = std::function<std::optional<Segment>()>;

class RecordStream {
 public:
  RecordStream(SegmentSource segments, const ReadOptions& options, ReadAhead* ahead = nullptr)
      : segments_(std::move(segments)), options_(options), ahead_(ahead) {}

  // These are as the Scanner's.
  bool next(Record& record, Need need) {
    return next_buffered(record, need) || next_unbuffered(record, need);
  }
  bool next_buffered(Record& record, Need need) {
    if (allowance_ == 0 || !scanner_->next_buffered(record, need)) return false;
    --allowance_;
    return true;
  }

  // The window that the last record came from; null before the first segment and after the last.
  const Window* window() const { return scanner_ ? &scanner_->window() : nullptr; }

  // Whether the open segment has given all the records that were to be taken from it.
  bool is_spent() const { return scanner_ && allowance_ == 0; }

  // Where the last segment to end did so.
  const Location& end() const { return end_; }

  // What recovery has skipped, for the caller to report and clear.
  std::vector<Damage>& damage() { return damage_; }

 private:
  bool next_unbuffered(Record& record, Need need);
  bool open_segment();
  void close_segment();

  SegmentSource segments_;
  ReadOptions options_;
  ReadAhead* ahead_;
  std::deque<std::string> paths_{""};  // Of all segments so far, since records point to them.
  std::vector<Damage> damage_;
  std::optional<Scanner> scanner_;
  uint64_t allowance_ = 0;  // How many more records to take from the scanner.
  bool is_counted_ = false;
  bool takes_last_ = false;
  Location end_{&paths_.front(), 0, 0};
};

inline constexpr const char* kFewerRecords =
    "there are fewer records than were counted: the data changed, or an index is stale";
inline constexpr const char* kMoreRecords =
    "there are more records than were counted: the data changed, or an index is stale";

}  // namespace tfrio::record
