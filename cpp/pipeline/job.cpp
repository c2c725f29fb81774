#include "pipeline/job.h"

namespace tfrio::pipeline {

using record::DataLoss;
using record::Record;

// A job is at least one batch, and memory allows few large ones at a time. So the reading of
// this many bytes is shared among threads, in parts of about the second number.
constexpr size_t kBytesWorthSharing = 4 << 20;
constexpr size_t kBytesPerPart = 512 << 10;

std::unique_ptr<pool::Job> Feed::plan() {
  auto job = std::make_unique<Job>(reading);
  try {
    fill(*job);
  } catch (const std::exception&) {
    job->error = std::current_exception();
  }
  return job;
}

void Job::run() {
  try {
    if (table) fetch();
    reading.decode ? reading.decode(*this) : decode();
  } catch (const std::exception&) {
    batch_ends.clear();
    fail_at(0, std::current_exception());
  }
}

void Job::fetch() {
  // Under recovery a damaged record shortens its batch, so that must be known before decoding.
  // And only the table knows which shards are not to be checked.
  is_checked_ =
      reading.options.recover || (reading.options.check_crc && !table->checks_every_shard());
  const auto need = is_checked_ ? record::Need::kChecked : record::Need::kLocation;
  record::Table::Rows rows = table->read(indices, reading.options, need);
  records = std::move(rows.records);
  copies.push_back(std::move(rows.memory));
  for (const auto& [row, shard] : rows.unread) {
    unread.push_back({row, shard->input, shard->input_start});
  }

  const auto fatal = std::ranges::find_if(rows.faults, [&](const record::Table::Fault& fault) {
    return !reading.options.recover || !fault.is_recoverable;
  });
  if (fatal != rows.faults.end()) {
    const DataLoss loss(records[fatal->row].location, fatal->damage.reason);
    fail_at(fatal->row, std::make_exception_ptr(loss));
    records.resize(fatal->row);
    std::erase_if(unread, [&](const Unread& payload) { return payload.row > fatal->row; });
  }
  if (fatal != rows.faults.begin()) leave_out({rows.faults.begin(), fatal});
}

// Turns the faults in whole batches into damage, and closes the gaps that they leave.
void Job::leave_out(std::span<record::Table::Fault> faults) {
  auto fault = faults.begin();
  size_t row = 0, kept = 0;
  for (size_t batch = 0; batch < batch_ends.size(); ++batch) {
    for (const size_t first = row; row < batch_ends[batch]; ++row) {
      if (fault != faults.end() && fault->row == row) {
        damage.push_back({batch, std::move(fault++->damage), row - first});
      } else {
        records[kept++] = records[row];
      }
    }
    batch_ends[batch] = kept;
  }
  records.resize(kept);
}

inline void Job::check(const Record& record) {
  if (!record::payload_is_sound(record.payload())) {
    throw DataLoss(record.location, record::kBadPayload);
  }
}

void Job::decode() {
  const example::Schema* schema = reading.schema;
  const bool keeps_records = !schema || schema->views_records();
  const bool checks_payloads = must_check();
  const size_t rows = schema && !batch_ends.empty() ? batch_ends.back() : 0;
  size_t row = 0;
  try {
    size_t payload_bytes = 0;
    for (size_t i = 0; i < rows; ++i) payload_bytes += records[i].size;
    if (schema) decoder.emplace(*schema).reserve(rows, payload_bytes);
    if (keeps_records) read_in_parallel();

    // Each record goes through all stages before the next, while it is in the nearest cache.
    Buffer reused;
    auto next_unread = unread.begin();
    for (; row < records.size(); ++row) {
      const Record& record = records[row];
      uint8_t* in_place = nullptr;
      bool is_ready = false;
      if (next_unread != unread.end() && next_unread->row == row) {
        Unread& payload = *next_unread++;
        in_place = payload.into;
        is_ready = payload.is_ready;
        if (!keeps_records) payload.memory = reused.reserve(record.size + record::kFooterSize);
        if (!is_ready) read(payload);
      }
      if (checks_payloads && !is_ready) check(record);
      if (row >= rows) continue;
      in_place ? decoder->add_in_place({in_place, record.size}) : decoder->add(record.payload());
    }
  } catch (const example::ParseFailure& failure) {
    fail_at(row, std::make_exception_ptr(RecordFailure(failure, records[row].location)));
  } catch (const std::exception&) {
    fail_at(row, std::current_exception());
  }
  confirm_reads(row);
  if (schema && !decoder) batch_ends.clear();
  unread.clear();
  if (!keeps_records) release_records();
}

bool Job::must_check() const {
  return reading.options.check_crc && !reading.options.recover && !is_checked_;
}

// Gives each unread payload memory of its own, and reads those of a large job on all threads. One
// that fails is left unready, so that it fails again in its turn.
void Job::read_in_parallel() {
  size_t total = 0;
  for (Unread& payload : unread) {
    const size_t size = records[payload.row].size + record::kFooterSize;
    payload.memory = payload.into ? payload.into : copies.emplace_back().reserve(size);
    total += size;
  }
  if (total < kBytesWorthSharing) return;
  const size_t parts = std::min(total / kBytesPerPart, unread.size());
  pool::for_each(parts, [&](size_t part) {
    for (size_t i = unread.size() * part / parts; i < unread.size() * (part + 1) / parts; ++i) {
      try {
        read(unread[i]);
        if (must_check()) check(records[unread[i].row]);
        unread[i].is_ready = true;
      } catch (const std::exception&) {
        return;
      }
    }
  });
}

void Job::read(const Unread& payload) {
  Record& record = records[payload.row];
  uint8_t* into = payload.memory;
  const uint64_t offset = record.location.offset - payload.input_start;
  const size_t size = record.size + record::kFooterSize;
  try {
    // A scanner has seen the header, but a table has not.
    uint8_t header[record::kHeaderSize];
    size_t header_size = sizeof header;
    if (!table || !table->copy_unread(*payload.input, offset, header, {into, size})) {
      if (payload.input->read(offset + record::kHeaderSize, {into, size}) < size) {
        throw record::InputDamage(record::kFileShrank);
      }
      if (table) header_size = payload.input->read(offset, header);
    }
    if (table) {
      const auto fault = record::header_fault({header, header_size},
                                              record.size + record::kFramingSize, reading.options);
      if (fault) throw record::InputDamage(*fault);
    }
  } catch (const record::InputDamage& failure) {
    throw DataLoss(record.location, failure.what());
  }
  record.data = into;
}

// Checks that the files which were read, up to `last_row`, have not changed. If one has, that is
// the cause of any other failure.
void Job::confirm_reads(size_t last_row) {
  const record::Input* confirmed = nullptr;
  for (const Unread& payload : unread) {
    if (payload.row > last_row || payload.input.get() == confirmed) continue;
    try {
      payload.input->confirm();
    } catch (const record::InputDamage& failure) {
      const DataLoss loss(records[payload.row].location, failure.what());
      return fail_at(payload.row, std::make_exception_ptr(loss));
    }
    confirmed = payload.input.get();
  }
}

void Job::fail_at(size_t row, std::exception_ptr failure) {
  std::erase_if(batch_ends, [row](size_t end) { return end > row; });
  std::erase_if(damage, [&](const Damaged& one) { return one.before_batch > batch_ends.size(); });
  error = std::move(failure);
}

}  // namespace tfrio::pipeline
