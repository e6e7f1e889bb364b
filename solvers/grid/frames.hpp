#pragma once

#include <optional>

#include "grid/currents.hpp"
#include "grid/effort.hpp"

namespace sgdcast {

constexpr size_t highest_moment = 8;

struct FrameMoments {
  double mass = 0;
  Vector mean;
  Vector covariance;
  Vector raw;  ///< In one dimension: powers 1 to 8, about zero.
};

/// Mean and covariance are those of the mass that is left.
FrameMoments frame_moments(const Grid& grid, View masses);

/// The largest change of a moment up to `highest`: of the first two in deviations, and of the others relative.
double moment_change(const FrameMoments& a, const FrameMoments& b, size_t highest);

/// What a solver found on one grid: one frame for each output time, or one for the equilibrium.
class Frames {
 public:
  /// `moments` is the highest moment that the bounds must not disturb.
  Frames(Grid grid, const DensityProblem& problem, const GridOptions& options, size_t moments);

  /// Adds the next frame.
  void record(View masses);
  /// Looks at a state between frames, in case it touches the bounds.
  void watch(View masses);

  /// The moment of a chain's jumps by which `spill` is to be judged; 0 if none.
  size_t highest() const { return highest_; }
  /// Counts a share of that moment, which jumps carry beyond an edge, as lying at the edge.
  void spill(size_t axis, size_t side, double share) {
    edges_[axis][side] = std::max(edges_[axis][side], share);
    spilt_ = std::max(spilt_, share);
  }
  double spilt() const { return spilt_; }

  const Grid& grid() const { return grid_; }
  size_t count() const { return moments_.size(); }
  Vector masses(size_t frame) const;
  const FrameMoments& moments(size_t frame) const { return moments_[frame]; }
  /// The largest share of the mass or of a moment that lay in the outermost cells of one side.
  double edge_share(size_t axis, size_t side) const { return edges_[axis][side]; }
  double negative_mass() const { return negative_mass_; }
  /// The lowest value over the highest, in the worst frame.
  double ripple() const { return ripple_; }

  Vector start;            ///< The masses at time zero, if they are not the problem's.
  double time_error = 0;   ///< Set by the solver.
  bool has_kinks = false;  ///< No scheme is then of more than second order.
  Currents currents;       ///< Of an equilibrium, if they are asked for.
  /// The frames of the weight and its step, whose marginals these are, if they are asked for.
  std::shared_ptr<const Frames> phase;

 private:
  void inspect_edges(View masses, const FrameMoments* moments);

  Grid grid_;
  size_t highest_;
  bool starts_singular_;
  std::shared_ptr<Storage> storage_;
  std::vector<FrameMoments> moments_;
  std::array<std::array<double, 2>, max_grid_dimension> edges_{};
  double negative_mass_ = 0;
  double ripple_ = 0;
  double spilt_ = 0;
};

/// The order below which the moments of an equilibrium in one dimension exist, if the grid reaches far enough to show a
/// power law.
std::optional<double> power_tail(const Frames& frames);

/// In memory unless the options say otherwise.
std::shared_ptr<Storage> make_storage(const GridOptions& options, size_t numbers);

/// Returns the L1 norm. Throws SolverError if the scheme has blown up.
double check_bounded(View masses);

/// The masses summed over all other axes.
Vector marginal(const Grid& grid, View masses, size_t axis);

/// Whether the first frame is a point or another start with no density, whose picture no grid can get right.
bool starts_singular(const DensityProblem& problem);

}  // namespace sgdcast
