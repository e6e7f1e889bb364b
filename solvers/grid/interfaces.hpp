#pragma once

#include "grid/grid.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// Finds where a model's coefficients jump between two nodes, and gives the cell that holds the jump their mean. A
/// scheme that took the jump to lie midway would be of first order, and several grids can agree on the same wrong
/// place.
class Interfaces {
 public:
  /// The model and the grid must outlive it.
  Interfaces(const DriftDiffusion& model, const Grid& grid) : model_(model), grid_(grid) {}

  /// `drift` is (axis, node) and `diffusion` is (entry, node), as the model gives them at this time.
  void average(double time, Matrix& drift, Matrix& diffusion);

  bool any() const { return !holds_.empty(); }
  bool lies_in(size_t node) const { return any() && holds_[node] != 0; }

  /// A cell that holds a jump, the neighbour beyond that, and the share of the cell that is like the neighbour.
  struct Split {
    size_t node;
    size_t neighbour;
    double share;
  };
  /// Those that the last `average` found.
  std::vector<Split> splits() const;

 private:
  /// Between a node and the next along an axis, in the drift or the diffusion along `component`.
  struct Jump {
    size_t node;
    size_t axis;
    size_t component;
    bool in_diffusion;
    bool operator==(const Jump&) const = default;
  };

  void suspect(View values, size_t component, bool in_diffusion, std::vector<Jump>& found) const;
  void locate(double time, const Matrix& drift, const Matrix& diffusion);

  const DriftDiffusion& model_;
  const Grid& grid_;
  std::vector<Jump> suspects_;
  Vector shares_;  ///< For each suspect, how far towards the next node it lies; negative if it proved smooth.
  std::vector<char> holds_;
};

}  // namespace sgdcast
