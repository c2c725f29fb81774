// Batches of records that are read in order, perhaps through a shuffle buffer.
#pragma once

#include <atomic>

#include "base/random.h"
#include "pipeline/job.h"
#include "record/record_stream.h"

namespace tfrio::pipeline {

class StreamFeed final : public Feed {
 public:
  struct Batching {
    size_t batch_size = 1;
    size_t batch_bytes = SIZE_MAX;  // A batch also ends once it holds about so many.
    bool drop_remainder = false;
    // Replaces the three above. n > 0 is a batch of n records, n < 0 passes over -n, and 0 ends.
    std::function<int64_t()> schedule;
    size_t shuffle_buffer = 0;
    uint64_t seed = 0;
  };

  StreamFeed(record::SegmentSource segments, const record::ReadOptions& options, Batching batching);

  void read_ahead(size_t jobs) override;
  bool plans_slowly() const override { return plans_slowly_; }

 private:
  struct Copy {
    record::Record record;
    Buffer memory;
  };

  void fill(Job& job) override;
  bool plan_batch(Job& job);
  bool pass_over(uint64_t count, Job& job);
  bool take(Job& job);
  size_t take_neighbours(size_t most, size_t enough_bytes, Job& job);
  bool take_shuffled(Copy& copy, Job& job);
  bool scan(record::Record& record, record::Need need, Job& job);
  void collect_damage(Job& job);
  bool is_full(const Job& job) const;
  void publish_progress();

  record::ReadAhead ahead_;
  record::RecordStream records_;
  Batching batching_;
  Random random_;
  std::vector<Copy> shuffled_;
  bool has_ended_ = false;
  std::atomic<bool> plans_slowly_ = true;

  // Of the job being planned.
  size_t job_bytes_ = 0;
  size_t bytes_scanned_ = 0;
  size_t files_held_ = 0;

  // What read_ahead() goes by, as of the last job planned.
  std::mutex progress_mutex_;
  uint64_t offset_ = 0;
  uint64_t bytes_per_job_ = 0;
};

}  // namespace tfrio::pipeline
