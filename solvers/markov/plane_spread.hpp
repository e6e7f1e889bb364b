#pragma once

#include "markov/spread.hpp"

namespace sgdcast {

/// Shares points among the nodes of a plane by weights of order eight, in single precision. What falls beyond
/// an edge is mirrored, or wraps round.
class PlaneSpread {
 public:
  static constexpr size_t width = 8;

  enum class Weights {
    lagrange,
    spline,  ///< They reach farther, but leave no ripple under jumps with sharp edges; see spline_weights.hpp.
  };

  explicit PlaneSpread(const Grid& grid, Weights weights = Weights::lagrange);

  /// Rounding is made up for at the node `home`, so that the total is kept. Returns a rough count of arithmetic.
  double operator()(const WeightedPoints& points, size_t home, RowSums& sums);

 private:
  size_t reach_;                              ///< Of the filter; 0 if there is none.
  std::array<std::vector<size_t>, 2> nodes_;  ///< Along each axis: the node that each padded one stands for.
  size_t cells_;                              ///< Of a line.
  std::vector<float> padded_;
  std::vector<float> half_filtered_;
  Vector line_;
  std::vector<int> corners_;
  std::vector<float> parts_;  ///< ({weight, offset along each axis}, point)
};

}  // namespace sgdcast
