#include "core/parallel.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("a crew runs each part of each job once, also after it has fallen asleep") {
  for (const int size : {1, 2, 7}) {
    Crew crew(size);
    std::vector<int> counts(size);
    for (int job = 1; job <= 200; ++job) {
      if (job % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      crew.run([&](size_t part) { ++counts[part]; });
      REQUIRE(std::ranges::count(counts, job) == size);
    }
  }
}

TEST_CASE("a crew deals out each task once, and rethrows the earliest failure") {
  for (const bool is_shared : {false, true}) {
    Crew crew(3);
    std::vector<std::vector<size_t>> taken(crew.size());
    crew.for_each(100, is_shared, [&](size_t index, size_t part) { taken[part].push_back(index); });
    std::vector<int> counts(100);
    for (const auto& own : taken) {
      for (const size_t index : own) ++counts[index];
    }
    CHECK(std::ranges::count(counts, 1) == 100);
    const auto failing = [](size_t index, size_t) {
      if (index >= 40) throw InputError(std::to_string(index));
    };
    CHECK_THROWS_WITH(crew.for_each(100, is_shared, failing), "40");
  }
}

TEST_CASE("parallel_for runs each task once and rethrows the earliest failure") {
  for (const int threads : {1, 2, 7}) {
    std::vector<std::atomic<int>> counts(100);
    CHECK(parallel_for(counts.size(), threads, {}, [&](size_t i, const Checkpoint&) { ++counts[i]; }));
    CHECK(std::ranges::all_of(counts, [](const std::atomic<int>& count) { return count == 1; }));
    const auto failing = [](size_t i, const Checkpoint&) {
      if (i >= 40) throw InputError(std::to_string(i));
    };
    CHECK(refusal([&] { parallel_for(100, threads, {}, failing); }) == "40");
  }
}

TEST_CASE("OMP_NUM_THREADS sets the default number of threads") {
  unsetenv("OMP_NUM_THREADS");
  const int cores = thread_count(0);
  CHECK(cores >= 1);
  for (const auto& [text, count] :
       {std::pair{"5", 5}, {" 3,2", 3}, {"99999999999", 1024}, {"", cores}, {"0", cores}, {"all", cores}}) {
    setenv("OMP_NUM_THREADS", text, 1);
    CHECK(thread_count(0) == count);
    CHECK(thread_count(7) == 7);
  }
  unsetenv("OMP_NUM_THREADS");
}

}  // namespace
}  // namespace sgdcast::testing
