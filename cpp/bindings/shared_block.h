// A block of framed records that several threads fill at once. Each has memory of its own, and the
// block is handed on in parts, since copying between cores would cost what their help has saved.
#pragma once

#include <mutex>
#include <vector>

#include "bindings/pool.h"
#include "example/encoder.h"
#include "record/block_writer.h"

namespace tfrio::bindings {

class SharedBlock {
 public:
  explicit SharedBlock(size_t threads) : lanes_(threads) {}

  void add(Bytes payload) { lanes_.front().frames.add(payload); }
  void add(example::Encoder& encoder, size_t row) { lanes_.front().add(encoder, row); }

  // Adds rows from `first` on, up to `end` or until the block is about full, and returns how many.
  // It needs the GIL, and lets go of it.
  size_t add_rows(JobQueue* helpers, example::Encoder& encoder, size_t first, size_t end);

  size_t size() const { return lanes_.front().frames.size() + helpers_size_; }
  bool is_full() const { return size() >= record::BlockWriter::kBlockSize; }
  size_t largest_payload() const;

  // Empties the block into arrays of whole records, in order.
  py::tuple take_parts();
  void clear();

 private:
  // Consecutive rows, and where their frames lie in a lane.
  struct Run {
    size_t lane, start, end;
    size_t first_row = 0, end_row = 0;
  };

  // One thread's memory and work. The first lane is the caller's.
  struct alignas(128) Lane {
    void add(example::Encoder& encoder, size_t row) {
      const size_t size = encoder.prepare(row);
      frames.add(size, example::Encoder::kSlack, [&](uint8_t* out) { encoder.write(out); });
    }

    record::BlockWriter frames;
    std::vector<Run> new_runs;
    std::mutex mutex;
    size_t next_row = 0, end_row = 0;  // Rows that it has yet to start, and others may take.
  };

  size_t add_together(JobQueue& helpers, const example::Encoder& encoder, size_t first, size_t end);
  void work(size_t number, example::Encoder encoder, size_t rows_at_once);
  bool steal(Lane& thief);
  size_t keep_new_runs(size_t first);
  void end_own_run();
  void keep(const Run& run);

  std::vector<Lane> lanes_;
  std::vector<Run> runs_;
  size_t own_run_start_ = 0;  // What the caller has added from here on follows `runs_`.
  size_t helpers_size_ = 0;
  size_t mean_size_ = 0;  // Of the frames that `add_rows` last added.
};

}  // namespace tfrio::bindings
