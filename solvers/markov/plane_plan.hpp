#pragma once

#include "grid/bulk.hpp"
#include "markov/plane_spread.hpp"
#include "markov/roughness.hpp"

// How to lay out the density of a chain in a plane, where each node reaches most others and so few can be afforded.
namespace sgdcast {

/// The output times, in groups that each have a grid of their own.
std::vector<Vector> plane_stages(const DriftDiffusion& guide, const DensityProblem& problem,
                                 const Roughness& roughness);

struct PlanePlan {
  Bulk bulk;
  double share = 1;    ///< Of the usual draws. Short jumps need fewer, and draws that flatten the law more.
  double order = 0;    ///< The power of the cells with which they grow. The mean of a batch is smoother than a draw.
  bool turns = false;  ///< See `ChainNeeds`.
  /// Only two normal draws blur them in every direction. Otherwise the nodes that they leave from show as a ripple.
  bool has_sharp_jumps = false;

  /// For a node that holds much. They grow fast as the cells shrink beside the bulk, since a draw that contracts
  /// strongly maps the whole law to a thin strip.
  double draws(const Grid& grid) const;
  PlaneSpread::Weights weights(const Grid& grid) const;
  /// Cells to a deviation.
  double fineness(const Grid& grid) const;
};

/// For one such group, or for the equilibrium.
PlanePlan plane_plan(const UpdateChain& chain, const DriftDiffusion& guide, const DensityProblem& problem,
                     const Roughness& roughness, double tolerance);

}  // namespace sgdcast
