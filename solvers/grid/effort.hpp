#pragma once

#include <utility>

#include "core/numbers.hpp"

namespace sgdcast {

/// A grid took more work, memory or digits than there are. The refinement catches it and keeps the grid before.
class OutOfEffort : public SolverError {
 public:
  using SolverError::SolverError;
  OutOfEffort()
      : SolverError("this grid needs more work or memory than the limit; use fewer `cells` or an earlier last time") {}
};

/// Counts arithmetic, not seconds, so that where a solver gives up does not depend on the machine.
/// 1e9 is a few tenths of a second.
class Effort {
 public:
  Effort(double limit, const Observer& observer, int threads = 1)
      : limit_(limit), observer_(observer), threads_(threads) {}

  double spent() const { return spent_; }
  double left() const { return limit_ - spent_; }
  /// That may share the work; see `thread_count`.
  int threads() const { return threads_; }

  /// A count of its own, with the same observer.
  Effort with_limit(double limit) const { return {limit, observer_, threads_}; }

  /// Notes the share of a limit on memory that was taken.
  void fill(double share) { fullness_ = std::max(fullness_, share); }
  /// The most since it was last asked.
  double take_fullness() { return std::exchange(fullness_, 0); }

  /// Call it before the work.
  void spend(double operations) {
    if (operations > left()) throw OutOfEffort();
    spent_ += operations;
    if (spent_ < next_poll_) return;
    next_poll_ = spent_ + between_polls;
    poll(observer_, spent_ / std::min(limit_, spent_ + likely_rest));
  }

 private:
  static constexpr double between_polls = 2e7;
  static constexpr double likely_rest = 3e10;

  double limit_;
  double spent_ = 0;
  double next_poll_ = 0;
  double fullness_ = 0;
  const Observer& observer_;
  int threads_;
};

/// For refining to a tolerance, and for a grid that the user has fixed.
constexpr double refining_effort = 6e10;
constexpr double fixed_grid_effort = 2e13;

}  // namespace sgdcast
