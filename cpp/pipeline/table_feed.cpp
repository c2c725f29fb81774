#include "pipeline/table_feed.h"

namespace tfrio::pipeline {

void TableFeed::fill(Job& job) {
  while (next_size_ == chunk_.sizes.size()) {
    // The spent table may hold much memory, so it goes before the next is made.
    chunk_ = {};
    next_index_ = next_size_ = 0;
    std::optional<Chunk> next = chunks_();
    job.is_last = !next;
    if (job.is_last) return;
    chunk_ = std::move(*next);
  }
  job.table = chunk_.table;
  const size_t row_bytes = job.table->mean_record_size() + job.default_bytes_per_row() + 1;
  const size_t target = std::min(Job::kTargetBytes / row_bytes + 1, Job::kTargetRecords);
  while (next_size_ < chunk_.sizes.size() &&
         std::max(job.indices.size(), job.batch_ends.size()) < target) {
    const size_t size = chunk_.sizes[next_size_++];
    if (size > chunk_.indices.size() - next_index_) {
      throw std::invalid_argument("a chunk's sizes exceed its indices");
    }
    const auto first = chunk_.indices.begin() + next_index_;
    job.indices.insert(job.indices.end(), first, first + size);
    job.batch_ends.push_back(job.indices.size());
    next_index_ += size;
  }
  job.bytes = job.indices.size() * row_bytes;
}

}  // namespace tfrio::pipeline
