#pragma once

#include "grid/grid.hpp"
#include "linear/matrix.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

/// Crude sample paths with a fixed seed. They take linearly implicit Euler steps, with each path's stiffness measured
/// along its last step, so that any step is stable.
class Swarm {
 public:
  static constexpr size_t paths = 256;

  /// The model must outlive it.
  Swarm(const DriftDiffusion& model, const DensityProblem& problem);

  View points() const { return x_.values; }
  View axis(size_t i) const { return x_.row(i); }
  Vector point(size_t path) const;
  View stiffness() const { return stiffness_; }
  /// Where it was last seen. A path that is lost all the same was thrown by a crude step.
  bool is_pulled_back(size_t path) const { return is_pulled_back_[path]; }

  /// Throws the paths from a hundredth to 100,000 times this far.
  void scatter(double scale);
  /// After `scatter`, it shortens any step in which the drift would more than double a path's distance.
  void step(double time, Span lengths);
  /// Puts each coordinate that lies beyond its limits back to that of `home`.
  void confine(const Box& limits, View home);
  /// A jump in time says nothing of stiffness.
  void pass_breakpoint() { is_smooth_ = false; }

 private:
  template <size_t D>
  void step_in(double time, Span lengths);
  template <size_t D>
  void follow_turns(double time, View lengths);

  const DriftDiffusion& model_;
  size_t d_;
  Random random_{0, 0};
  Matrix x_, last_, drift_, diffusion_;
  Vector stiffness_;
  std::array<bool, paths> is_pulled_back_{};
  double reach_ = inf;
  bool is_smooth_ = true;
};

}  // namespace sgdcast
