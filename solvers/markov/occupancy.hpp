#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// The most mass that each node of a grid ever held. It tells the next grid which nodes matter.
class Occupancy {
 public:
  explicit Occupancy(Grid grid) : grid_(std::move(grid)), peaks_(grid_.size()) {}

  void see(View masses);
  /// The same for masses that are a result.
  void see_frame(View masses);

  /// As it would be on another grid.
  Occupancy on(const Grid& grid) const;
  double peak(size_t node) const { return peaks_[node]; }
  /// The highest mass of the flattest frame.
  double summit() const { return summit_; }

 private:
  Grid grid_;
  Vector peaks_;
  double summit_ = inf;
  Vector summit_place_;
};

}  // namespace sgdcast
