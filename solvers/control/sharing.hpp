#pragma once

#include <chrono>
#include <optional>

#include "core/parallel.hpp"

namespace sgdcast {

/// A search evaluates its system many thousands of times in turn. While this lives, the systems that its thread
/// evaluates may share their work among a crew, which starts when it is first needed.
class Sharing {
 public:
  /// `threads` counts the caller's; see `thread_count`.
  explicit Sharing(int threads);
  ~Sharing();
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;

  /// Runs part(0) ... part(count - 1), which must not throw, in any order. If none lives, this thread runs them all.
  static void run(size_t count, const std::function<void(size_t index)>& part);

 private:
  using Clock = std::chrono::steady_clock;

  /// The shared jobs since the crew was last judged.
  struct Trial {
    Clock::duration whole{}, own{};  ///< Their time, and that which this thread spent on parts.
    size_t parts = 0, own_parts = 0;
  };

  /// False if the crew is not to be used now.
  bool share(size_t count, const std::function<void(size_t index)>& part);

  int threads_;
  Sharing* outer_;
  std::optional<Crew> crew_;
  Trial trial_;
  Clock::time_point rests_until_;
};

}  // namespace sgdcast
