#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "core/numbers.hpp"

namespace sgdcast {

/// A search evaluates its system many thousands of times in turn, and one evaluation is too short to start threads for.
/// So while a crew lives, its threads wait beside the one that made it, and take parts of each. They start when first
/// needed, and none outlives it.
class Crew {
 public:
  using Part = std::function<void(size_t index)>;

  /// `threads` counts the caller's; see `thread_count`.
  explicit Crew(int threads);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  /// Runs part(0) ... part(count - 1), which must not throw, in any order. Without a crew this thread runs them all.
  static void share_out(size_t count, const Part& part);

 private:
  static constexpr int dismissed = -1;

  void hire(size_t parts);
  /// False if none was left.
  bool run_a_part();
  void help();

  int threads_;
  Crew* outer_;
  std::vector<std::thread> helpers_;
  const Part* part_ = nullptr;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
};

}  // namespace sgdcast
