#include "pipeline/job.h"

namespace tfrio::pipeline {

using record::DataLoss;
using record::Record;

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
  const auto need = reading.options.recover ? record::Need::kChecked : record::Need::kLocation;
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
    for (; row < batch_ends[batch]; ++row) {
      if (fault != faults.end() && fault->row == row) {
        damage.push_back({batch, std::move(fault++->damage)});
      } else {
        records[kept++] = records[row];
      }
    }
    batch_ends[batch] = kept;
  }
  records.resize(kept);
}

void Job::decode() {
  const example::Schema* schema = reading.schema;
  const bool keeps_records = !schema || schema->views_records();
  const bool checks_payloads = reading.options.check_crc && !reading.options.recover;
  const size_t rows = schema && !batch_ends.empty() ? batch_ends.back() : 0;
  size_t row = 0;
  try {
    size_t payload_bytes = 0;
    for (size_t i = 0; i < rows; ++i) payload_bytes += records[i].size;
    if (schema) decoder.emplace(*schema).reserve(rows, payload_bytes);

    // Each record goes through all stages before the next, while it is in the nearest cache.
    Buffer reused;
    const auto own_memory_for = [&](const Record& record) {
      Buffer& memory = keeps_records ? copies.emplace_back() : reused;
      return memory.reserve(record.size + record::kFooterSize);
    };
    auto next_unread = unread.begin();
    for (; row < records.size(); ++row) {
      const Record& record = records[row];
      uint8_t* in_place = nullptr;
      if (next_unread != unread.end() && next_unread->row == row) {
        in_place = next_unread->into;
        read(*next_unread++, in_place ? in_place : own_memory_for(record));
      }
      if (checks_payloads && !record::payload_is_sound(record.payload())) {
        throw DataLoss(record.location, record::kBadPayload);
      }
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

void Job::read(const Unread& payload, uint8_t* into) {
  Record& record = records[payload.row];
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
