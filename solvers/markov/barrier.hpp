#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// How steeply a chain's steady density would fall on the straight way from a start to a goal.
class Barrier {
 public:
  Barrier(const UpdateChain& chain, const Draws& draws, View start, View goal);

  /// With more cells, if the density falls by more than so many factors e in one. Wide weights would leak through.
  Grid resolved_by(Grid grid, double folds_in_cell) const;
  /// Whether it is high, and the goal lies beyond it. Nearly all the time is then spent before it.
  bool hides_goal() const;

 private:
  /// A stretch of the way.
  struct Slope {
    Vector state;
    Vector steepness;  ///< The rate of the fall along each axis.
    double climb = 0;  ///< The logarithm of the fall over the stretch.
  };

  std::vector<Slope> slopes_;
};

}  // namespace sgdcast
