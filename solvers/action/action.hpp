#pragma once

#include "linear/matrix.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// H(w, p), convex in p with H(w, 0) = 0: the logarithm of E exp(p . step), per unit time.
class Hamiltonian {
 public:
  virtual ~Hamiltonian() = default;
  /// Fixes w.
  virtual void move_to(View state) = 0;
  /// H, which may be inf. If it is finite, its gradient and Hessian in p are written.
  virtual double expand(View p, Span gradient, Matrix& hessian) = 0;
  /// H, less anything that does not depend on w.
  virtual double moving_part(View p) = 0;
};

/// p . drift + p . diffusion p, at time zero. The equation must outlive it.
std::unique_ptr<Hamiltonian> diffusion_hamiltonian(const DriftDiffusion& equation);

struct LeastAction {
  double action = inf;  ///< inf if the noise cannot get there.
  double error = 0;     ///< Relative.
  Matrix path;          ///< (point, component), with both ends.
  Vector costs;         ///< Of each chord, if the action is finite.
};

class SingularNoise : public SolverError {
 public:
  SingularNoise() : SolverError("the noise is singular: it leaves some direction undisturbed") {}
};

/// The least integral of p . dw over paths on which H = 0, from several first guesses. The path is a polygon, whose
/// chords are doubled until the action settles to the tolerance.
LeastAction least_action(Hamiltonian& hamiltonian, View from, View to, double tolerance, const Observer& observer);

/// The most that is saved by crossing a part of the path in one step. Only noise with an exponential tail can make
/// such a step at a cost of the order of the action, and it saves only if that tail changes along the way.
double saving_by_a_jump(Hamiltonian& hamiltonian, const LeastAction& least, const Observer& observer);

}  // namespace sgdcast
