#include "record/scanner.h"

#include "record/nesting.h"

namespace tfrio::record {
namespace {

// How far recovery looks beyond a damaged record, for signs of a file inside its payload.
constexpr uint64_t kLookahead = 8 << 20;

// How many times over recovery may check the bytes of a file.
constexpr uint64_t kMostRescans = 8;

// The size of a whole record, kept from wrapping around.
uint64_t extent_of(const uint8_t* header) {
  return std::min(payload_size(header), UINT64_MAX / 2) + kFramingSize;
}

}  // namespace

Scanner::Scanner(const Segment& segment, const std::string* path, const ReadOptions& options,
                 std::vector<Damage>& damage, ReadAhead* ahead)
    : window_(segment.input, segment.start, ahead, options.check_interrupt),
      path_(path),
      options_(options),
      damage_(damage),
      compressed_(segment.compressed),
      hint_(segment.hint),
      stated_(segment.stated),
      number_(segment.first_record) {}

bool Scanner::next_unbuffered(Record& record, Need need) {
  if (finished_) return false;
  Verdict verdict = examine(need);
  const bool is_clean_end = verdict == Verdict::kEnd && window_.failure().empty();
  if (verdict != Verdict::kSound && verdict != Verdict::kUnread && !is_clean_end) {
    if (!options_.recover) throw DataLoss(location(), describe(verdict));
    verdict = skip_damage(verdict);
    stated_.records.reset();
  }
  if (verdict == Verdict::kUnread) {
    record = {nullptr, payload_size(window_.data()), location()};
    window_.skip(record.size + kFramingSize);
    ++number_;
  } else if (verdict == Verdict::kSound) {
    accept(record);
  } else {
    finished_ = true;
    if (is_clean_end) check_end();
  }
  return !finished_;
}

void Scanner::check_end() {
  const uint64_t size = window_.offset();
  std::string reason;
  if (size < stated_.least_size) {
    reason = stated_.if_smaller;
  } else if (stated_.records && number_ != *stated_.records) {
    reason = "the data set's metadata gives this file " + std::to_string(*stated_.records) +
             " records, and it has " + std::to_string(number_);
  } else {
    return;
  }
  if (!options_.recover) throw DataLoss(location(), reason);
  damage_.push_back({*path_, size, std::max(size, stated_.least_size), std::move(reason)});
}

// Judges the record at the start of the window, reading as much of it as that takes.
Scanner::Verdict Scanner::examine(Need need) {
  if (!window_.fill(kHeaderSize)) {
    return window_.remaining() == 0u ? Verdict::kEnd : Verdict::kCutHeader;
  }
  if (options_.check_crc && !header_is_sound(window_.data())) return Verdict::kLength;
  const uint64_t size = payload_size(window_.data());
  const uint64_t extent = extent_of(window_.data());
  if (size > options_.max_record_size) return Verdict::kTooLarge;

  const bool may_leave_unread =
      need == Need::kLocation && !options_.recover && !window_.is_stream() && size >= kLargePayload;
  if (may_leave_unread && window_.size() < extent && extent <= *window_.remaining()) {
    return Verdict::kUnread;
  }
  if (!window_.fill(extent)) return Verdict::kCut;
  if (checks_payload(need) && !payload_is_sound({window_.data() + kHeaderSize, size})) {
    return Verdict::kPayload;
  }
  return Verdict::kSound;
}

std::string Scanner::describe(Verdict verdict) const {
  if (window_.offset() == 0 && !hint_.empty()) return hint_;
  switch (verdict) {
    case Verdict::kLength:
      return window_.offset() == 0 ? std::string(kBadLength) + "; is this a TFRecord file?"
                                   : kBadLength;
    case Verdict::kPayload:
      return kBadPayload;
    case Verdict::kTooLarge:
      return over_limit(payload_size(window_.data()), options_);
    default:
      if (!window_.failure().empty()) return window_.failure();
      const std::string whole =
          verdict == Verdict::kCut
              ? "a record of " + std::to_string(extent_of(window_.data())) + " bytes"
              : "a record's header";
      return "the file is truncated: it ends " + std::to_string(*window_.remaining()) +
             " bytes into " + whole;
  }
}

// Moves to the next sound record or the end, says which it is, and reports the bytes in between.
Scanner::Verdict Scanner::skip_damage(Verdict verdict) {
  const uint64_t start = window_.offset();
  std::string reason = describe(verdict);
  if (compressed_) {
    discard(UINT64_MAX);
    verdict = Verdict::kEnd;
  }
  while (verdict != Verdict::kSound && verdict != Verdict::kEnd) {
    step_over(verdict);
    verdict = examine(Need::kChecked);
  }
  // The rest of the version that was opened is gone, and no range of bytes would tell of that.
  if (window_.failure() == kFileChanged) throw DataLoss(location(), kFileChanged);
  damage_.push_back({*path_, start, window_.offset(), std::move(reason)});
  return verdict;
}

void Scanner::step_over(Verdict verdict) {
  if (verdict == Verdict::kCutHeader) return discard(UINT64_MAX);
  const uint64_t extent = extent_of(window_.data());
  // A length that is only over the limit is believed, unless the input is known to be shorter.
  if (verdict == Verdict::kTooLarge && extent <= window_.remaining().value_or(kImplausibleSize)) {
    return window_.is_stream() || extent <= window_.size() ? discard(extent) : window_.skip(extent);
  }
  if (verdict == Verdict::kPayload) {
    // A record that lost bytes claims the start of its successor, so look inside one that does not
    // end at a boundary. Crafted claims can overlap without end; a budget keeps the search linear.
    const bool is_affordable = bytes_rescanned_ / kMostRescans < window_.offset() + extent;
    if (!is_affordable || ends_at_boundary(extent)) return window_.consume(extent);
    bytes_rescanned_ += extent;
  }
  if (const uint64_t size = known_size(verdict)) return window_.consume(size);
  window_.consume(1);
  find_header();
}

// How many bytes belong to the damaged record, however sound they look; or 0 if nothing shows it.
uint64_t Scanner::known_size(Verdict verdict) {
  std::optional<uint64_t> extent;
  if (verdict == Verdict::kPayload || verdict == Verdict::kCut) {
    extent = extent_of(window_.data());
  } else if (verdict != Verdict::kLength) {
    return 0;
  } else if (const std::optional<uint64_t> size = size_before_damage(window_.data())) {
    const bool is_plausible = *size <= std::min(options_.max_record_size, kImplausibleSize);
    if (is_plausible && ends_at_boundary(*size + kFramingSize)) return *size + kFramingSize;
  }
  if (bytes_examined_ / kMostRescans > window_.offset() + kLookahead) return 0;
  // Filling twice as far as needed keeps each byte from being copied again for each fault.
  const uint64_t needed = extent.value_or(0) + kLookahead;
  if (window_.size() < needed) {
    window_.fill(std::min(needed + kLookahead, window_.remaining().value_or(UINT64_MAX)));
  }
  const Bytes bytes(window_.data(), std::min<uint64_t>(window_.size(), needed));
  const Nesting nesting = find_nesting(bytes, window_.remaining() == bytes.size(), extent);
  bytes_examined_ += nesting.examined;
  return nesting.size;
}

bool Scanner::ends_at_boundary(uint64_t extent) {
  if (window_.fill(extent + kHeaderSize)) return header_is_sound(window_.data() + extent);
  return window_.remaining() == extent && window_.fill(extent);
}

void Scanner::find_header() {
  while (window_.fill(kHeaderSize)) {
    const size_t found = first_header({window_.data(), window_.size()});
    if (found < window_.size()) return window_.consume(found);
    window_.consume(window_.size() - kHeaderSize + 1);
  }
}

void Scanner::discard(uint64_t count) {
  while (count > 0 && window_.fill(1)) {
    const size_t part = std::min<uint64_t>(count, window_.size());
    window_.consume(part);
    count -= part;
  }
}

}  // namespace tfrio::record
