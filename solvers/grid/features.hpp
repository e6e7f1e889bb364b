#pragma once

#include "grid/grid.hpp"

// What lies between the nodes. Two grids that both miss a feature agree, so features are found before any grid is
// solved: boxes are split for as long as their enclosure holds more than their corners show.
namespace sgdcast {

/// A place that needs fine cells.
struct Spot {
  Vector centre;
  Vector widths;  ///< Along each axis; inf where it is not narrow.
};

/// A path that diffuses hurries through a band of strong noise. One that jumps takes the whole of a long jump from it.
enum class Paths { diffuse, jump };

/// The peaks, dips and bands of the coefficients within a box and up to time `end`, if they are narrow beside the box
/// and change the potential or the resistance by a share of the tolerance. A model that is only sampled is searched
/// through its excerpt. Without one, or on a line, it is also searched by its samples, which lie about a thousandth of
/// the box apart on a line, and a sixtieth in a plane.
std::vector<Spot> narrow_features(const DriftDiffusion& model, const Box& box, double end, double tolerance,
                                  Paths paths = Paths::diffuse);

/// The thin parts of a target. The centres lie in it.
std::vector<Spot> narrow_parts(const Condition& target, const Box& box);

/// Crowds the cells towards each spot that they do not resolve. Returns, for each axis, the least width of the spots
/// if they were too many and it has left that axis alone, and else inf.
Vector grade(Grid& grid, std::vector<Spot> spots);

/// The same, with even cells that are fine enough where the spots are too many, as along a slanting ridge. Throws
/// SolverError if no grid can be that fine.
void resolve(Grid& grid, const std::vector<Spot>& spots);

/// The same with even cells alone, for a chain. Its jumps pass over graded cells, and land as closely as those at
/// their source lie.
void resolve_evenly(Grid& grid, const std::vector<Spot>& spots);

}  // namespace sgdcast
