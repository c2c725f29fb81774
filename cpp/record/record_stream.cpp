#include "record/record_stream.h"

namespace tfrio::record {

bool RecordStream::next_unbuffered(Record& record, Need need) {
  do {
    if (allowance_ > 0 && scanner_->next(record, need)) {
      --allowance_;
      return true;
    }
    if (scanner_) close_segment();
  } while (open_segment());
  return false;
}

bool RecordStream::open_segment() {
  const std::optional<Segment> segment = segments_();
  if (!segment) return false;
  scanner_.emplace(*segment, &paths_.emplace_back(segment->path), options_, damage_, ahead_);
  allowance_ = segment->take.value_or(UINT64_MAX);
  is_counted_ = segment->take.has_value();
  takes_last_ = segment->takes_last;

  // Damage among the skipped records is for whoever reads them to report.
  const size_t reported = damage_.size();
  Record skipped;
  uint64_t left = segment->skip;
  while (left > 0 && scanner_->next(skipped, Need::kLocation)) --left;
  if (left == 0) damage_.resize(reported);
  return true;
}

void RecordStream::close_segment() {
  end_ = scanner_->location();
  const bool has_fewer = std::exchange(allowance_, 0) > 0 && is_counted_;
  Record surplus;
  const bool has_more = takes_last_ && scanner_->next(surplus, Need::kLocation);
  scanner_.reset();
  if (!has_fewer && !has_more) return;
  const char* reason = has_more ? kMoreRecords : kFewerRecords;
  if (!options_.recover) throw DataLoss(end_, reason);
  damage_.push_back({*end_.path, end_.offset, end_.offset, reason});
}

}  // namespace tfrio::record
