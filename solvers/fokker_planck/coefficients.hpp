#pragma once

#include <optional>

#include "grid/effort.hpp"
#include "grid/interfaces.hpp"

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
  View diffusion(size_t i, size_t j) const { return diffusion_.row(i * drift_.rows + j); }
  /// That entry of the diffusion, if it is the same at every node.
  std::optional<double> uniform(size_t i, size_t j) const { return uniform_[i][j]; }
  bool couples(size_t i, size_t j) const { return i != j && uniform_[i][j] != 0.0; }

  bool is_diagonal() const;
  /// In the state, whatever the axes make of it.
  bool has_constant_diffusion() const { return has_constant_diffusion_; }
  /// Whether the state drifts along an axis that has no noise anywhere, as a position does under inertia.
  bool has_inertia() const;

  /// Half the largest curl of the drift over the state. No closed orbit within the grid has a higher frequency.
  double rotation() const;

 private:
  /// It also undoes the rounding of a singular diffusion; see `as_covariance`.
  template <size_t Dimension>
  void validate(double time);

  const Grid& grid_;
  Effort& effort_;
  bool depends_on_time_;
  bool has_constant_diffusion_ = false;
  double time_ = -inf;
  std::vector<Matrix> slopes_;  ///< Of the map of each axis that is not even: (index, derivative).
  DriftDiffusion::Bound bound_;
  Matrix drift_;
  Matrix diffusion_;
  std::array<std::array<std::optional<double>, max_grid_dimension>, max_grid_dimension> uniform_;
  Interfaces interfaces_;
};

}  // namespace sgdcast
