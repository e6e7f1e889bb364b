#pragma once

#include <optional>

#include "grid/frames.hpp"
#include "grid/scout.hpp"

namespace sgdcast {

/// One way to compute a density on a given grid.
struct DensityScheme {
  /// Fills the frames, with an L1 error from time stepping of about `time_tolerance` at most.
  std::function<void(Frames& frames, double time_tolerance, Effort& effort)> solve;
  /// The highest order of convergence to trust; see `refinement_error`.
  double order = 2;
};

struct DensityPlan {
  std::string method;
  /// Tried in turn until one meets the tolerance; the best is kept.
  std::vector<DensityScheme> schemes;
  /// The first guess, used if the user gave no bounds.
  std::function<Box()> scout;
  /// The caller has the moments in closed form, so the bounds need only hold the mass.
  bool knows_moments = false;
  bool may_stretch = true;
  /// The equation itself, if it is a diffusion. The first grid then follows its natural bounds and narrow features.
  const DriftDiffusion* diffusion = nullptr;
};

/// Chooses and widens the bounds, refines to the tolerance, and returns one group with its warnings.
Result refine_density(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options,
                      const Observer& observer);

/// The same, with the first guess scouted along the paths of `guide`. If they all run away, there is no equilibrium:
/// the moments are then inf, with the warning unstable.
Result refine_density(DensityPlan plan, const DriftDiffusion& guide, const DensityProblem& problem,
                      const GridOptions& options, const Observer& observer);

/// A converged answer, and how far it can be trusted.
struct DensityAnswer {
  Frames frames;
  double error = inf;
  Vector region_mass;  ///< (frame, region)
  std::optional<double> tail_exponent;
};

/// The contract's variables. The density is interpolated onto finer nodes if cubic interpolation would need them.
Group density_group(const DensityAnswer& answer, const DensityProblem& problem, const GridOptions& options);

/// The coordinates component and component2, and the variables mean and covariance, over t if `timed`.
void set_mean_and_covariance(Group& group, size_t dimension, bool timed, Vector mean, Vector covariance);

/// The coordinate power, moment(power) and, if known, tail_exponent. Moments from the exponent up become inf, and so
/// do the mean and the covariance if they are among them.
void set_moments(Group& group, Vector moments, std::optional<double> tail_exponent);

/// The warning heavy_tail if one of the group's moments is infinite.
std::optional<Warning> heavy_tail_warning(const Group& group);

Warning under_resolved_warning(const std::string& method, double error, const GridOptions& options);

}  // namespace sgdcast
