#pragma once

#include <optional>

#include "linear/arnoldi.hpp"
#include "markov/jump_chain.hpp"
#include "refine/policy.hpp"

namespace sgdcast {

struct SpectrumProblem {
  DensityProblem around;  ///< With no times. Its start chooses among parts that do not communicate.
  Condition target;       ///< It absorbs, and may be empty.
  size_t modes = 0;
};

/// What a scheme makes of a grid.
struct GridOperator {
  Grid grid;  ///< That grid, or under momentum one with an axis for the step.
  JumpChain chain;
  /// For a discrete chain with a target: the same without it. One step of it carries a shape smoothly over the edge.
  std::optional<JumpChain> free;
  bool is_real = false;  ///< No mode oscillates, and the resolvent is affordable.
  Vector balanced;       ///< The masses under detailed balance, if they are known.
};

struct SpectrumScheme {
  std::function<GridOperator(const Grid& grid, Effort& effort)> build;
  double order = 2;  ///< See `refinement_error`. At 2, answers are extrapolated.
  bool discrete = false;
  bool is_spiky = false;  ///< See `DensityPlan`.
  bool has_momentum = false;
};

struct SpectrumSolution {
  ComplexVector values;  ///< -decay rate + i frequency
  std::vector<Vector> axes;
  Vector density;             ///< The equilibrium, or the first shape if mass is absorbed.
  ComplexVector left, right;  ///< (mode, node). Empty under momentum.
  Summary summary;
};

struct SpectrumLayout {
  Grid grid;
  size_t wells = 0;
  bool has_corners = false;  ///< Of the target; see `grade_to_corners`.
};

/// The first grid. It holds every well of the guide, since even a light one has a slow mode, and the edge of the
/// target.
SpectrumLayout first_spectrum_grid(const DriftDiffusion& guide, const SpectrumProblem& problem,
                                   const GridOptions& options, bool discrete, bool has_momentum = false);

/// Widens the bounds, and refines to the tolerance. The schemes are tried in turn until one meets it.
SpectrumSolution refine_spectrum(const std::vector<SpectrumScheme>& schemes, const Grid& first,
                                 const SpectrumProblem& problem, const GridOptions& options, const Observer& observer);

}  // namespace sgdcast
