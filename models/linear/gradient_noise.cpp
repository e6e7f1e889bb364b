#include "linear/gradient_noise.hpp"

#include "linear/krylov.hpp"

namespace sgdcast {
namespace {

// Splitting the gain between both sides of the self-adjoint noise keeps the iteration well scaled.
struct BalancedLoop {
  const GradientNoise& noise;
  Vector root;
  Vector signed_root;

  BalancedLoop(const GradientNoise& source, View gain) : noise(source) {
    for (const double g : gain) {
      root.push_back(std::sqrt(std::abs(g)));
      signed_root.push_back(std::copysign(root.back(), g));
    }
  }

  void unbalanced(View x, double constant, Span y) const {
    Vector second(x.size());
    for (size_t k = 0; k < x.size(); ++k) second[k] = signed_root[k] * x[k];
    noise.apply(second, {}, constant, y);
  }

  void operator()(View x, Span y, double constant = 0) const {
    unbalanced(x, constant, y);
    for (size_t k = 0; k < y.size(); ++k) y[k] *= root[k];
  }
};

}  // namespace

double GradientNoise::load(View gain) const {
  if (max_abs(gain) == inf) return inf;
  return leading_eigenpair(BalancedLoop(*this, gain), identity_entries()).value;
}

Vector GradientNoise::settle(View gain) const {
  const BalancedLoop loop(*this, gain);
  Vector x(entries());
  Vector source(entries());
  loop(x, source, 1);
  const LinearMap system = [&](View in, Span out) {
    loop(in, out);
    for (size_t k = 0; k < out.size(); ++k) out[k] = in[k] - out[k];
  };
  if (!solve_gmres(system, source, x, 1e-12, 300) && !solve_gmres(system, source, x, 1e-7)) {
    throw SolverError("the equilibrium did not converge; the rate is too close to its limit");
  }
  Vector settled(entries());
  loop.unbalanced(x, 1, settled);
  return settled;
}

Vector GradientNoise::variance_at_optimum() const {
  Vector all(entries());
  apply(Vector(entries()), {}, 1, all);
  Vector variance(modes());
  for (size_t i = 0; i < modes(); ++i) variance[i] = all[diagonal_entry(i)];
  return variance;
}

Vector GradientNoise::identity_entries() const {
  Vector ones(entries());
  for (size_t i = 0; i < modes(); ++i) ones[diagonal_entry(i)] = 1;
  return ones;
}

}  // namespace sgdcast
