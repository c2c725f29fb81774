// Batches of records that are picked by number, in any order.
#pragma once

#include "pipeline/job.h"

namespace tfrio::pipeline {

class TableFeed final : public Feed {
 public:
  // Some batches to come: records of a table, and the sizes that they are cut into.
  struct Plan {
    std::shared_ptr<const record::Table> table;
    std::vector<int64_t> indices;
    std::vector<int64_t> sizes;
  };
  using PlanSource = std::function<std::optional<Plan>()>;

  TableFeed(const record::ReadOptions& options, PlanSource plans)
      : Feed(options), plans_(std::move(plans)) {}

 private:
  void fill(Job& job) override;

  PlanSource plans_;
  Plan plan_;
  size_t next_index_ = 0;
  size_t next_size_ = 0;
};

}  // namespace tfrio::pipeline
