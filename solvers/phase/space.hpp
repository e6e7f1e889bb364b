#pragma once

#include <optional>

#include "grid/grid.hpp"
#include "phase/equations.hpp"

namespace sgdcast {

/// Gives each grid of the weight an axis for the step, so that the ladder and the search for bounds see the weight
/// alone. The step's cells shrink with the weight's, and its bounds hold the fastest paths that the weight's allow.
/// They also grow a little up the ladder, so that what they cut off shows in the error estimate.
class PhaseSpace {
 public:
  /// The problem and the target, which may be empty, must outlive it. Paths that are rarer than `tolerance` by a wide
  /// margin are left out.
  PhaseSpace(HeavyBall ball, const DensityProblem& problem, const Condition& target, double tolerance);

  /// A step of zero is a node. With a target the weight's axis is graded to its edges, and the nearest is a face.
  Grid around(const Grid& weights);

 private:
  struct Speeds {
    double reach = 0;  ///< Of the fastest step that matters.
    double scale = 0;  ///< Of the usual steps.
    double kick = 0;   ///< The deviation of one, at the start.
  };

  Speeds speeds(const Axis& axis, double time) const;
  Axis graded(Axis axis, double level) const;

  HeavyBall ball_;
  const DensityProblem& problem_;
  const Condition& target_;
  double rarest_;            ///< The logarithm of the odds against a path that is left out.
  double longest_kick_ = 0;  ///< That matters, in its deviations.
  // Of the first grid.
  std::optional<Speeds> first_;
  double span_ = 0;  ///< Its cells, times their width at the start.
};

}  // namespace sgdcast
