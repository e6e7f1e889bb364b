#pragma once

#include "grid/bulk.hpp"
#include "grid/frames.hpp"
#include "grid/handover.hpp"
#include "grid/wells.hpp"
#include "linear/matrix.hpp"
#include "refine/picture.hpp"
#include "refine/policy.hpp"

namespace sgdcast {

/// One frame for each output time, or one for the equilibrium. Means and covariances are of the mass that is left.
struct DensitySolution {
  Picture picture;  ///< It has no axes if there is no equilibrium.
  Vector mass;
  Vector mean;         ///< (frame, axis)
  Vector covariance;   ///< (frame, axis, axis)
  Vector region_mass;  ///< (frame, region)
  Vector moments;      ///< Of an equilibrium in one dimension: powers 1 to `highest_moment`, about zero.
  std::optional<double> tail_exponent;
  double negative_mass = 0;
  bool runs_away = false;  ///< From some states paths leave every bound.
  Summary summary;
  // Fields, which are empty unless they were asked for.
  Vector current;                    ///< (axis, node of the picture)
  Vector circulation;                ///< (axis, axis)
  Picture phase;                     ///< On the picture's axis, and that of the step.
  std::optional<Handover> handover;  ///< At the last time of a `Lap`.

  /// Moments from the exponent up become inf. The mean and the variance follow, unless the variance would cancel.
  void set_moments(Vector raw, std::optional<double> exponent);
};

/// A negative mass above it spoils a density.
constexpr double slight_negative_mass = 1e-3;

/// One way to compute a density on a given grid.
struct DensityScheme {
  /// Fills the frames, with an L1 error from time stepping of about `time_tolerance` at most.
  std::function<void(Frames& frames, double time_tolerance, Effort& effort)> solve;
  /// The highest order of convergence to trust; see `refinement_error`.
  double order = 2;
  bool takes_spikes = true;  ///< Otherwise it is passed over where the diffusion makes the law spiky.
};

/// For schemes whose order is so high that grids seldom show all of it.
constexpr double high_order = 4.5;

enum class Wanted {
  all,
  shape,    ///< The caller has the moments in closed form, so the bounds need only hold the mass.
  moments,  ///< The mean and the covariance, and no picture.
};

/// One of the stretches of time in which a density is solved; see relay.hpp.
struct Lap {
  double from = 0;
  std::optional<Handover> start;  ///< In place of the problem's, after the first lap.
  Box guess;                      ///< With it.
  double effort_share = 1;
};

struct DensityPlan {
  /// Tried in turn until one meets the tolerance; the best is kept.
  std::vector<DensityScheme> schemes;
  /// The first guess, used if the user gave no bounds.
  Box guess;
  Wanted wanted = Wanted::all;
  bool may_stretch = true;
  /// The equation itself, if it is a diffusion. The grid then follows its natural bounds and narrow features.
  const DriftDiffusion* diffusion = nullptr;
  /// Otherwise that which approximates the chain, if it is one. It shows the narrow features.
  const DriftDiffusion* of_chain = nullptr;
  /// The law may have atoms, so that only its distribution function can converge.
  bool is_spiky = false;
  bool is_singular = false;  ///< The same, for a law that is known to have no smooth density.
  /// Optional: the grid to solve on in place of one of the ladder's.
  std::function<Grid(const Grid& grid, Effort& effort)> stand_in;
  /// Optional: `Quality::hidden` for a region's mass, from its weights and a frame.
  std::function<double(const Grid& grid, View weights, View masses, double time)> hidden;
  std::vector<Well> wells;
  /// (frame, axis): how far the grid has travelled from where it began. The schemes work in its own coordinates. Empty
  /// if it stands still.
  Matrix offsets;
  std::optional<Lap> lap;
  Bulk bulk;                  ///< If it has spots, the grid is fitted to it.
  double effort_share = 1;    ///< Of the limit on refining.
  bool has_momentum = false;  ///< The grid is then that of the weight alone, which no natural bound stops.
};

/// Chooses and widens the bounds, and refines to the tolerance.
DensitySolution refine_density(const DensityPlan& plan, const DensityProblem& problem, const GridOptions& options,
                               const Observer& observer);

/// The same, with the first guess scouted along the paths of `guide`. If they all run away, there is no equilibrium,
/// and the moments are inf.
DensitySolution refine_density(DensityPlan plan, const DriftDiffusion& guide, const DensityProblem& problem,
                               const GridOptions& options, const Observer& observer);

}  // namespace sgdcast
