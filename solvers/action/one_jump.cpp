#include "action/action.hpp"
#include "action/factored.hpp"

namespace sgdcast {
namespace {

constexpr size_t stretches = 10;  // Of the path. Jumps go between their ends.

// The largest p . jump at which H is finite, or inf if that is above `most`. H serves as the barrier: Newton's method
// maximises weight p . jump - H for ever larger weights.
double jump_cost(Hamiltonian& hamiltonian, View jump, double most) {
  constexpr int stages = 10;
  constexpr int most_steps = 50;
  constexpr double settled = 1e-4;  // Of the gain that a step promises.
  constexpr double shortest_part = 1e-12;
  Vector p(jump.size());
  Vector gradient(p.size());
  Matrix hessian(p.size(), p.size());
  double value = hamiltonian.expand(p, gradient, hessian);
  for (int stage = 0; stage < stages; ++stage) {
    const double weight = std::ldexp(1, 2 * stage);
    for (int step = 0;; ++step) {
      if (step == most_steps || !(dot(p, jump) < most)) return inf;
      Vector slope = gradient;
      add_scaled(slope, -weight, jump);
      const Vector move = solve_factored(cholesky(hessian), slope);
      const double gain = dot(move, slope);
      if (gain < settled) break;
      const double before = value - weight * dot(p, jump);
      add_scaled(p, -1, move);
      for (double part = 1;; add_scaled(p, part /= 2, move)) {
        value = hamiltonian.expand(p, gradient, hessian);
        if (value - weight * dot(p, jump) < before - part * gain / 10) break;
        if (part < shortest_part) return inf;
      }
    }
  }
  return dot(p, jump);
}

}  // namespace

double saving_by_a_jump(Hamiltonian& hamiltonian, const LeastAction& least, const Observer& observer) {
  const size_t stride = least.costs.size() / stretches;
  double saving = 0;
  for (size_t from = 0; from < least.costs.size(); from += stride) {
    hamiltonian.move_to(least.path.row(from));
    for (size_t to = from + stride; to <= least.costs.size(); to += stride) {
      poll(observer, 0);
      Vector jump(least.path.row(to).begin(), least.path.row(to).end());
      add_scaled(jump, -1, least.path.row(from));
      const double climb = sum(View(least.costs).subspan(from, to - from));
      saving = std::max(saving, climb - jump_cost(hamiltonian, jump, climb));
    }
  }
  return saving;
}

}  // namespace sgdcast
