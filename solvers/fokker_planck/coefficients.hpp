#pragma once

#include "fokker_planck/interfaces.hpp"
#include "grid/effort.hpp"

namespace sgdcast {

/// A model's drift and diffusion at the nodes, for the position counted in cells. On an uneven axis that is Ito's
/// change of variables, so the schemes only ever see a uniform grid of unit spacing.
class GridCoefficients {
 public:
  /// The model and the grid must outlive it.
  GridCoefficients(const DriftDiffusion& model, const Grid& grid, Effort& effort);

  /// Returns whether they changed. Throws InputError if they are not finite, or the diffusion is indefinite.
  bool set_time(double time);

  const Grid& grid() const { return grid_; }
  const Interfaces& interfaces() const { return interfaces_; }
  View drift(size_t axis) const { return drift_.row(axis); }
  View diffusion(size_t i, size_t j) const { return diffusion_.row(i * grid_.dimension() + j); }

  /// Half the largest curl of the drift over the state. No closed orbit within the grid has a higher frequency.
  double rotation() const;

 private:
  void validate(double time) const;

  const Grid& grid_;
  Effort& effort_;
  bool depends_on_time_;
  double time_ = -inf;
  Matrix points_;
  std::vector<Matrix> slopes_;  ///< Of the map of each axis that is not even: (index, derivative).
  DriftDiffusion::Bound bound_;
  Matrix drift_;
  Matrix diffusion_;
  Interfaces interfaces_;
};

}  // namespace sgdcast
