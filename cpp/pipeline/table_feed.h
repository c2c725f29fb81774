// Batches of records that are picked by number, in any order.
#pragma once

#include "pipeline/job.h"

namespace tfrio::pipeline {

class TableFeed final : public Feed {
 public:
  // Some batches to come: records of a table, and the sizes that they are cut into.
  struct Chunk {
    std::shared_ptr<const record::Table> table;
    std::vector<int64_t> indices;
    std::vector<int64_t> sizes;
  };
  using ChunkSource = std::function<std::optional<Chunk>()>;

  TableFeed(const record::ReadOptions& options, ChunkSource chunks)
      : Feed(options), chunks_(std::move(chunks)) {}

 private:
  void fill(Job& job) override;

  ChunkSource chunks_;
  Chunk chunk_;
  size_t next_index_ = 0;
  size_t next_size_ = 0;
};

}  // namespace tfrio::pipeline
