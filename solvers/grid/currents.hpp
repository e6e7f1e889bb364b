#pragma once

#include "grid/grid.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// How probability flows in an equilibrium. Either part may be empty.
struct Currents {
  Matrix current;      ///< (axis, node), times the volume of the cell, like a mass.
  double peak = 0;     ///< Of the drift's part of the current, or the diffusion's.
  Matrix circulation;  ///< (axis, axis)
  Matrix turning;      ///< The same with no cancellation, by which its error is judged.

  /// From the mean motion that each node's mass makes: (axis, node).
  void set_circulation(const Grid& grid, View masses, const Matrix& flows);
};

/// The current  drift P - div(diffusion P)  and its circulation. `is_balanced` says that they vanish.
Currents currents_of(const DriftDiffusion& model, const Grid& grid, View masses, bool is_balanced, bool has_walls);

double currents_change(const Grid& coarse, const Currents& few, const Grid& fine, const Currents& many);

}  // namespace sgdcast
