#include "pipeline/table_feed.h"

namespace tfrio::pipeline {

void TableFeed::fill(Job& job) {
  while (next_size_ == plan_.sizes.size()) {
    // The spent table may hold much memory, so it goes before the next is made.
    plan_ = {};
    next_index_ = next_size_ = 0;
    std::optional<Plan> next = plans_();
    job.is_last = !next;
    if (job.is_last) return;
    plan_ = std::move(*next);
  }
  job.table = plan_.table;
  const size_t row_bytes = job.table->mean_record_size() + job.default_bytes_per_row() + 1;
  const size_t target = std::min(Job::kTargetBytes / row_bytes + 1, Job::kTargetRecords);
  while (next_size_ < plan_.sizes.size() &&
         std::max(job.indices.size(), job.batch_ends.size()) < target) {
    const size_t size = plan_.sizes[next_size_++];
    if (size > plan_.indices.size() - next_index_) {
      throw std::invalid_argument("a plan's sizes exceed its indices");
    }
    const auto first = plan_.indices.begin() + next_index_;
    job.indices.insert(job.indices.end(), first, first + size);
    job.batch_ends.push_back(job.indices.size());
    next_index_ += size;
  }
  job.bytes = job.indices.size() * row_bytes;
}

}  // namespace tfrio::pipeline
