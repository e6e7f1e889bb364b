#include "grid/handover.hpp"

#include "grid/frames.hpp"

namespace sgdcast {

Vector Handover::masses_on(const Grid& other) const {
  std::vector<Vector> places;
  for (size_t i = 0; i < other.dimension(); ++i) {
    for (double& x : places.emplace_back(other.axes[i].nodes())) x -= offset[i];
  }
  Vector moved = densities_at(grid, masses, places);
  std::ranges::transform(moved, other.volumes(), moved.begin(), std::multiplies());
  if (const double total = sum(moved); total != 0) scale(moved, sum(masses) / total);
  return moved;
}

// A ripple may pass that share for a cell or two, so the innermost place that does not is taken.
Box Handover::support(double slight) const {
  const FrameMoments moments = frame_moments(grid, masses);
  Box box = grid.box();
  for (size_t k = 0; k < 2 * box.size(); ++k) {
    const size_t i = k / 2;
    const Vector nodes = grid.axes[i].nodes();
    const Vector mass = marginal(grid, masses, i);
    double beyond = 0;
    for (size_t depth = 0; depth < nodes.size(); ++depth) {
      const size_t node = k % 2 == 0 ? depth : nodes.size() - 1 - depth;
      beyond += mass[node] * (1 + square(nodes[node] - moments.mean[i]) / moments.covariance[i * (box.size() + 1)]);
      if (beyond <= slight * moments.mass) box[i][k % 2] = nodes[node];
    }
    box[i][k % 2] += offset[i];
  }
  return box;
}

}  // namespace sgdcast
