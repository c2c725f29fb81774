#include "pool/pool.h"

#include <doctest.h>

#include <thread>
#include <vector>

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

class Workers {
 public:
  Workers(Pool& pool, size_t count) : pool_(pool) {
    while (threads_.size() < count) threads_.emplace_back([&pool] { pool.work(); });
  }
  ~Workers() {
    pool_.stop();
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  Pool& pool_;
  std::vector<std::thread> threads_;
};

std::unique_ptr<Numbered> take(Pool& pool) {
  for (;;) {
    if (auto job = pool.next(std::chrono::milliseconds(10))) {
      return std::unique_ptr<Numbered>(static_cast<Numbered*>(job.release()));
    }
  }
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("submitted jobs run once and come in order, also after a failure or a stop") {
  for (const size_t count : {0, 1, 5}) {
    Pool pool;
    const Workers workers(pool, count);
    for (int number = 0; number < 100; ++number) pool.submit(std::make_unique<Numbered>(number));
    for (int number = 0; number < 100; ++number) {
      if (number == 70) pool.stop();
      const auto job = take(pool);
      CHECK_EQ(job->number, number);
      CHECK_EQ(job->runs, 1);
      CHECK_EQ(job->error != nullptr, number == 50);
    }
    CHECK_EQ(pool.pending(), 0);
  }
}

TEST_CASE("many workers lead a feed no further ahead than its bytes or prefetch allow") {
  constexpr size_t kPrefetch = 2;
  for (const size_t share : {1, 6}) {
    const auto feed = std::make_shared<EndlessFeed>(Pool::kMostBytesAhead / share);
    Pool pool;
    pool.draw_from(feed, kPrefetch);
    const Workers workers(pool, 16);
    for (int taken = 1; taken <= 200; ++taken) {
      take(pool);
      std::this_thread::yield();
      CHECK_LE(feed->planned - taken, std::max(share, kPrefetch + 1));
    }
  }
}

TEST_SUITE_END;

}  // namespace
}  // namespace tfrio::pool
