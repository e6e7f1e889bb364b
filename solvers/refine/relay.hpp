#pragma once

#include "refine/density.hpp"

// An annealed density needs wide bounds early and fine cells late. On one grid its early noise would make those cells
// stiff, and its long jumps would ripple them. So it is solved in laps, each of which goes on from the one before.
namespace sgdcast {

/// Solves a lap whose times count from `Lap::from`, or without a lap all of the problem.
using LapSolver = std::function<DensitySolution(const DensityProblem&, const GridOptions&, const std::optional<Lap>&)>;

enum class Ends { anywhere, whole };

/// The errors of the laps add up. A law that does not cool, or is not smooth, is solved in one go.
DensitySolution relayed(const DriftDiffusion& guide, const DensityProblem& problem, const GridOptions& options,
                        Ends ends, const LapSolver& solve);

}  // namespace sgdcast
