#pragma once

#include "markov/chain_product.hpp"

namespace sgdcast {

/// Solves with (shift - A), or its transpose, for a chain in a plane or in space that stands for a diffusion.
///
/// The iteration is preconditioned by the chain of nearest neighbours whose jumps have the same mean and mean square
/// along each axis. Its modified incomplete factors serve however thin the cells, and cost next to nothing for a new
/// shift.
class LatticeSolver {
 public:
  /// The chain and the effort must outlive it.
  LatticeSolver(const JumpChain& chain, const Grid& grid, ChainProduct::Way way, Effort& effort);

  static bool suits(const JumpChain& chain, const Grid& grid);

  /// Call it before the two below.
  void set_shift(double shift);
  /// To this relative residual. If it fails, x is as it was. With `scales`, x and the residual are multiplied by them.
  bool solve(Span x, double tolerance, View scales = {});
  /// `out` may be x.
  void precondition(View x, Span out);

 private:
  static constexpr size_t axes = 3;  ///< A plane has no rates along the middle one.

  void match_moments(const JumpChain& chain, const Grid& grid);

  ChainProduct product_;
  bool is_forward_;
  Effort& effort_;
  double shift_ = 0;
  std::array<size_t, axes> strides_{};
  /// The rates to the node before and after along each axis. They and `work_` have a plane of zeros at either end.
  std::array<std::vector<float>, axes> down_, up_;
  Vector outflows_, inverse_pivots_, work_;
};

}  // namespace sgdcast
