#pragma once

#include <Eigen/Core>
#include <unordered_map>

#include "fokker_planck/legs.hpp"

namespace sgdcast {

/// A point at which a target juts out between two faces: a corner in a plane, or a point of an edge in space.
struct Crease {
  Eigen::Vector3d state;
  std::array<Eigen::Vector3d, 2> normals;  ///< Outward, as gradients over the state.
  double label;                            ///< The target's value within.
};

using Creases = std::unordered_map<size_t, Crease>;

/// The nearest crease of each node that has one within a few cells, straight across from it. They are found where the
/// links of the grid meet the target at different slants, and then closed in on.
Creases nearest_creases(const Grid& grid, const Legs& legs);

}  // namespace sgdcast
