#include "pool/pool.h"

#include <doctest.h>

#include <latch>
#include <thread>
#include <vector>

#include "tests/workers.h"

namespace tfrio::pool {
namespace {

struct Numbered final : Job {
  explicit Numbered(int its_number) : number(its_number) {}

  void run() override {
    if (number % 3 == 0) std::this_thread::yield();
    ++runs;
    if (number == 50) throw std::runtime_error("fifty");
  }

  int number;
  int runs = 0;
};

struct EndlessFeed final : Feed {
  explicit EndlessFeed(size_t job_bytes) : bytes(job_bytes) {}

  std::unique_ptr<Job> plan() override {
    auto job = std::make_unique<Numbered>(100 + planned++);
    job->bytes = bytes;
    return job;
  }

  size_t bytes;
  std::atomic<int> planned = 0;
};

std::unique_ptr<Numbered> take(JobQueue& queue) {
  for (;;) {
    if (auto job = queue.next(std::chrono::milliseconds(10))) {
      return std::unique_ptr<Numbered>(static_cast<Numbered*>(job.release()));
    }
  }
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("submitted jobs run once and come in order, also after a failure or a stop") {
  for (const size_t count : {0, 1, 5}) {
    const auto queue = std::make_shared<JobQueue>();
    const Workers workers(queue, count);
    for (int number = 0; number < 100; ++number) queue->submit(std::make_unique<Numbered>(number));
    for (int number = 0; number < 100; ++number) {
      if (number == 70) queue->stop();
      const auto job = take(*queue);
      CHECK_EQ(job->number, number);
      CHECK_EQ(job->runs, 1);
      CHECK_EQ(job->error != nullptr, number == 50);
    }
    CHECK_EQ(queue->pending(), 0);
  }
}

TEST_CASE("many workers lead a feed no further ahead than its bytes or prefetch allow") {
  constexpr size_t kPrefetch = 2;
  for (const size_t share : {1, 6}) {
    const auto feed = std::make_shared<EndlessFeed>(JobQueue::kMostBytesAhead / share);
    const auto queue = std::make_shared<JobQueue>();
    queue->draw_from(feed, kPrefetch);
    const Workers workers(queue, 16);
    for (int taken = 1; taken <= 200; ++taken) {
      take(*queue);
      std::this_thread::yield();
      CHECK_LE(feed->planned - taken, std::max(share, kPrefetch + 1));
    }
  }
}

TEST_CASE("jobs may use queues of their own, however few threads the pool has") {
  for (const size_t count : {0, 1, 5}) {
    const auto outer = std::make_shared<JobQueue>();
    const Workers workers(outer, count);
    std::vector<int> runs(40 * 30);
    outer->for_each(40, [&](size_t row) {
      const auto inner = std::make_shared<JobQueue>();
      inner->use_pool(workers.pool(), 8);
      inner->for_each(30, [&](size_t column) { ++runs[row * 30 + column]; });
    });
    CHECK_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

TEST_CASE("a job may share its work with the helpers of its queue") {
  struct Meeting final : Job {
    void run() override {
      std::latch all_three(3);
      for_each(3, [&](size_t) { all_three.arrive_and_wait(); });
    }
  };
  const auto queue = std::make_shared<JobQueue>();
  const Workers workers(queue, 3);
  queue->submit(std::make_unique<Meeting>());
  std::unique_ptr<Job> job;
  while (!job) job = queue->next(std::chrono::milliseconds(10));
  CHECK_FALSE(job->error);
}

TEST_CASE("for_each throws the error of the lowest number") {
  const auto queue = std::make_shared<JobQueue>();
  const Workers workers(queue, 5);
  const auto fail_from_70 = [](size_t number) {
    if (number == 70) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (number >= 70) throw std::runtime_error(std::to_string(number));
  };
  CHECK_THROWS_WITH(queue->for_each(1000, fail_from_70), "70");
  CHECK_EQ(queue->pending(), 0);
}

TEST_SUITE_END;

}  // namespace
}  // namespace tfrio::pool
