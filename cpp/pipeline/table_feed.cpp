#include "pipeline/table_feed.h"

namespace tfrio::pipeline {

void TableFeed::plan(Job& job) {
  const size_t row_bytes = table_->mean_record_size() + job.default_bytes_per_row + 1;
  const size_t target = std::min(Job::kTargetBytes / row_bytes + 1, Job::kTargetRecords);
  while (std::max(job.indices.size(), job.batch_ends.size()) < target) {
    if (next_size_ == plan_.sizes.size()) {
      std::optional<Plan> next = plans_();
      job.is_last = !next;
      if (job.is_last) return;
      plan_ = std::move(*next);
      next_index_ = next_size_ = 0;
      continue;
    }
    const size_t size = plan_.sizes[next_size_++];
    if (size > plan_.indices.size() - next_index_) {
      throw std::invalid_argument("a plan's sizes exceed its indices");
    }
    const auto first = plan_.indices.begin() + next_index_;
    job.indices.insert(job.indices.end(), first, first + size);
    job.batch_ends.push_back(job.indices.size());
    next_index_ += size;
  }
}

void TableFeed::fetch(Job& job) { fetch_records(*table_, options_, job); }

void fetch_records(const record::Table& table, const record::ReadOptions& options, Job& job) {
  size_t batch = 0;
  try {
    job.records.reserve(job.indices.size());
    for (size_t start = 0; batch < job.batch_ends.size(); ++batch) {
      const std::span indices =
          std::span(job.indices).subspan(start, job.batch_ends[batch] - start);
      start += indices.size();
      std::vector<record::Damage> damage;
      job.copies.emplace_back() = table.read(indices, options, job.records, damage);
      for (record::Damage& one : damage) job.damage.push_back({batch, std::move(one)});
      job.batch_ends[batch] = job.records.size();
    }
  } catch (const std::exception&) {
    job.batch_ends.resize(batch);
    job.records.resize(batch == 0 ? 0 : job.batch_ends.back());
    job.error = std::current_exception();
  }
}

}  // namespace tfrio::pipeline
