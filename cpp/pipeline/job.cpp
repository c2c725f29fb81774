#include "pipeline/job.h"

namespace tfrio::pipeline {
namespace {

void read_payload(record::Record& record, record::Input& file, uint8_t* into) {
  const size_t size = record.size + record::kFooterSize;
  if (file.read(record.location.offset + record::kHeaderSize, {into, size}) < size) {
    throw record::DataLoss(record.location, record::kFileShrank);
  }
  record.data = into;
}

}  // namespace

void Job::decode(const example::Schema& schema) {
  const size_t rows = batch_ends.empty() ? 0 : batch_ends.back();
  size_t row = 0;
  try {
    size_t bytes = 0;
    for (size_t i = 0; i < rows; ++i) bytes += records[i].size;
    decoder.emplace(schema).reserve(rows, bytes);

    // Each record goes through all stages before the next, while it is in the nearest cache.
    Buffer reused;
    const auto own_memory_for = [&](const record::Record& record) {
      Buffer& memory = schema.views_records() ? copies.emplace_back() : reused;
      return memory.reserve(record.size + record::kFooterSize);
    };
    auto next_unread = unread.begin();
    for (; row < records.size(); ++row) {
      record::Record& record = records[row];
      uint8_t* home = nullptr;
      if (next_unread != unread.end() && next_unread->row == row) {
        home = next_unread->home;
        read_payload(record, *next_unread++->file, home ? home : own_memory_for(record));
      }
      if (needs_check && !record::payload_is_sound(record.payload())) {
        throw record::DataLoss(record.location, record::kBadPayload);
      }
      if (row >= rows) continue;
      home ? decoder->add_in_place({home, record.size}) : decoder->add(record.payload());
    }
  } catch (const example::ParseFailure& failure) {
    fail_at(row, std::make_exception_ptr(RecordFailure(failure, records[row].location)));
  } catch (const std::exception&) {
    fail_at(row, std::current_exception());
  }
  if (!decoder) batch_ends.clear();
  unread.clear();
  if (!schema.views_records()) release_records();
}

void Job::fail_at(size_t row, std::exception_ptr failure) {
  std::erase_if(batch_ends, [row](size_t end) { return end > row; });
  std::erase_if(damage, [&](const Damaged& one) { return one.before_batch > batch_ends.size(); });
  error = std::move(failure);
}

}  // namespace tfrio::pipeline
