#pragma once

#include <optional>

#include "grid/grid.hpp"

namespace sgdcast {

/// Every threshold of the ladder. A change is the distance between the answers on two successive grids, and a fall is
/// the ratio of two successive changes.
struct Policy {
  double tolerance = 0;                ///< Converged: error <= tolerance.
  bool is_fixed = false;               ///< The grid given is the last one, and two coarser ones give its error.
  size_t most_cells = max_grid_cells;  ///< Of a grid that is not fixed.

  static constexpr double growth = 1.5;      ///< cells' = growth cells, on every axis.
  static constexpr double safety = 2;        ///< error = safety change / (fall - 1).
  static constexpr double least_fall = 1.6;  ///< least_fall <= fall <= growth^order, whatever was seen.
  static constexpr double rounding = 1e-10;  ///< A change below it needs no other to confirm it.

  /// Extrapolation is trusted while 1 / order_slack < fall / growth^order < order_slack.
  static constexpr double order_slack = 1.35;

  /// Converged needs ripple <= ripple_share goal, or |ripple - the ripple before| < lasting_ripple ripple.
  static constexpr double ripple_share = 1.0 / 12;
  static constexpr double lasting_ripple = 0.3;

  /// Stalled: the last `patience` changes all exceed half the one before them, on more cells than `stalling_cells`.
  static constexpr size_t patience = 4;
  size_t stalling_cells = 3000;
  static constexpr double unresolved = 0.3;  ///< But changes above it may yet fall, once the cells are fine enough.

  static constexpr double useless = 0.05;  ///< An error above it gives no answer, unless the tolerance is near.

  static constexpr int failures = 8;  ///< A coarse grid may fail where a finer one does not; more end the ladder.

  /// Bounds are judged on a rough grid: change or error <= rough_tolerance, or effort of the grid > dear, or
  /// the answer says that it shows them.
  double rough_tolerance = 0;
  static constexpr double dear = 2e8;
  int widenings = 0;  ///< After so many the bounds are taken to matter.

  /// The distance rests on a few numbers, whose errors can turn round and then hardly change. So a fall counts only up
  /// to one order more than the scheme has. That holds for any scheme below the third order.
  bool may_dip = false;

  double least_order = 0;  ///< That the scheme is known to have. It raises `least_fall`.

  double conclusive = 0;  ///< A change below it is the error, for a scheme that is often exact.

  /// While a scheme shows all its order, a step is only as long as should bring the error to `aim` tolerances. A step
  /// of length s has cells' = growth^s cells.
  bool shortens = false;
  static constexpr double aim = 0.85;
  static constexpr double shortest_step = 0.45;
  static constexpr double step_grain = 0.1;
  /// A longer step saves less than its risk of falling just short. It is taken only if a whole one is too dear.
  static constexpr double nearly_whole = 0.8;
};

enum class Stop {
  failed,         ///< Finer grids could not be solved.
  converged,      ///< The error meets the goal.
  stalled,        ///< Finer grids no longer help.
  out_of_effort,  ///< The next grid would pass the limit on work or memory, or the grid that was fixed.
};

/// One grid that was solved.
struct Rung {
  size_t cells = 0;
  double change = inf;
  double error = inf;
  double effort = 0;
  double ripple = 0;
  bool shows_bounds = false;
  double step = 1;      ///< Its length, from the grid before.
  double fullness = 0;  ///< See `Effort::fill`.
};

struct Summary {
  Stop stop = Stop::failed;
  double error = inf;
  bool bounds_matter = false;
  std::vector<Rung> rungs;  ///< Within the last bounds.
  double model_error = 0;   ///< Of the coefficients themselves, which no grid shows. It is for the caller to set.
};

/// The grid at a level of the ladder whose level 0 is `first`.
inline Grid grid_at(const Grid& first, double level) { return first.refined(std::pow(Policy::growth, level)); }

/// The lengths of the steps that made the last two changes.
struct LastSteps {
  double before = 1;
  double last = 1;
};

/// The error of the finest grid, from the changes so far, at the order that they show up to `order`. Changes that do
/// not shrink are taken at face value and more. A scheme of order 0 converges erratically, and must show two small
/// changes in a row.
double refinement_error(View changes, double order, LastSteps steps = {}, const Policy& policy = {});

/// The length of the step from the last rung, for a scheme of this order.
double next_step(const std::vector<Rung>& rungs, double order, const Policy& policy);

/// The length of the shortest step that should meet the tolerance at this order; 1 if only a whole one or more would.
double closing_step(double error, double order, const Policy& policy);

/// Of the grid after a step of this length. It grows as in the slower of the last two steps, and at least as the cells
/// times those of an axis.
double foreseen_effort(const std::vector<Rung>& rungs, double step, size_t dimension);

/// The same for its fullness, which grows as in the last step.
double foreseen_fullness(const std::vector<Rung>& rungs, double step);

/// The whole order, from the second to the highest, at which the last two changes fall; nothing if there is none.
std::optional<double> shown_order(View changes, double highest);

/// Why the ladder ends at its last rung, if it does.
std::optional<Stop> verdict(const std::vector<Rung>& rungs, bool is_rough, const Policy& policy);

}  // namespace sgdcast
