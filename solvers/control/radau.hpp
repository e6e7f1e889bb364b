#pragma once

#include <array>

#include "linear/matrix.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// One step of the implicit Radau IIA rule of order five, for small stiff systems, and its exact adjoint.
struct RadauStep {
  static constexpr size_t stages = 3;
  static constexpr std::array<double, stages> nodes{0.15505102572168219, 0.64494897427831781, 1};

  ControlledSystem& system;
  double length = 0;
  std::array<double, stages> times{};
  std::array<Vector, stages> controls{};

  /// The state at each stage, the last being the step's end. They are inf if Newton's method fails.
  void solve(View start, Span states) const;
  /// Carries the costate back over the step, and gives the derivatives by each stage's controls.
  std::array<Vector, stages> pull_back(View states, Span costate) const;

  /// The largest real part of a rate of the system. Long implicit steps would damp such growth.
  static double growth(ControlledSystem& system, double time, View state, View controls);
  /// Rough count of arithmetic in `solve`, in evaluations of the system.
  static double evaluations(const ControlledSystem& system, size_t size);

 private:
  /// Of the stages' equations.
  Matrix jacobian(View states) const;
};

}  // namespace sgdcast
