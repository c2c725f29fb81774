// Batches of records that are picked by number, in any order.
#pragma once

#include "pipeline/job.h"
#include "record/table.h"

namespace tfrio::pipeline {

class TableFeed final : public Feed {
 public:
  // Some batches to come: the sizes that `indices` are cut into.
  struct Plan {
    std::vector<int64_t> indices;
    std::vector<int64_t> sizes;
  };
  using PlanSource = std::function<std::optional<Plan>()>;

  TableFeed(std::shared_ptr<const record::Table> table, const record::ReadOptions& options,
            PlanSource plans)
      : table_(std::move(table)), options_(options), plans_(std::move(plans)) {}

  void plan(Job& job) override;
  void fetch(Job& job) override;

 private:
  std::shared_ptr<const record::Table> table_;
  record::ReadOptions options_;
  PlanSource plans_;
  Plan plan_;
  size_t next_index_ = 0;
  size_t next_size_ = 0;
};

// Turns the `indices` of a job into its records. A failure becomes its `error`.
void fetch_records(const record::Table& table, const record::ReadOptions& options, Job& job);

}  // namespace tfrio::pipeline
