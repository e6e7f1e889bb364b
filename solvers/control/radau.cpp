#include "control/radau.hpp"

namespace sgdcast {
namespace {

constexpr double root6 = 2.4494897427831781;
constexpr std::array<std::array<double, 3>, 3> weights{
    {{(88 - 7 * root6) / 360, (296 - 169 * root6) / 1800, (-2 + 3 * root6) / 225},
     {(296 + 169 * root6) / 1800, (88 + 7 * root6) / 360, (-2 - 3 * root6) / 225},
     {(16 - root6) / 36, (16 + root6) / 36, 1.0 / 9}}};

Matrix slopes_of(ControlledSystem& system, double time, View state, View controls) {
  Matrix slopes(state.size(), state.size());
  Vector unit(state.size());
  Vector unused(controls.size());
  for (size_t i = 0; i < state.size(); ++i) {
    unit[i] = 1;
    system.pull_back(time, state, controls, unit, slopes.row(i), unused);
    unit[i] = 0;
  }
  return slopes;
}

}  // namespace

double RadauStep::evaluations(const ControlledSystem& system, size_t size) {
  const double unknowns = stages * size;
  return 2.5 * (2 * unknowns + (std::pow(unknowns, 3) / 2 + 30 * square(unknowns) + 3000) / system.cost());
}

double RadauStep::growth(ControlledSystem& system, double time, View state, View controls) {
  const Matrix slopes = slopes_of(system, time, state, controls);
  double fastest = 0;
  if (!all_finite(slopes.values)) return fastest;
  for (const std::complex<double> rate : eigenvalues(slopes)) fastest = std::max(fastest, rate.real());
  return fastest;
}

Matrix RadauStep::jacobian(View states) const {
  const size_t n = states.size() / stages;
  Matrix matrix = identity(states.size());
  for (size_t s = 0; s < stages; ++s) {
    const Matrix slopes = slopes_of(system, times[s], states.subspan(s * n, n), controls[s]);
    for (size_t row = 0; row < matrix.rows; ++row)
      add_scaled(matrix.row(row).subspan(s * n, n), -length * weights[row / n][s], slopes.row(row % n));
  }
  return matrix;
}

void RadauStep::solve(View start, Span states) const {
  constexpr int most_iterations = 15;
  const size_t n = start.size();
  for (size_t k = 0; k < states.size(); ++k) states[k] = start[k % n];
  Vector rate(n);
  Vector miss(states.size());
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    for (size_t k = 0; k < miss.size(); ++k) miss[k] = start[k % n] - states[k];
    for (size_t s = 0; s < stages; ++s) {
      system.rhs(times[s], states.subspan(s * n, n), controls[s], rate);
      for (size_t r = 0; r < stages; ++r) add_scaled(Span(miss).subspan(r * n, n), length * weights[r][s], rate);
    }
    const double floor = 1e-6 * max_abs(states);
    const auto is_small = [&](View changes, double share) {
      return std::ranges::equal(changes, states,
                                [&](double d, double x) { return std::abs(d) <= share * (std::abs(x) + floor); });
    };
    if (iteration > 0 && is_small(miss, 1e-10)) return;
    const std::optional<Vector> move = sgdcast::solve(jacobian(states), miss);
    if (!move) break;
    add_scaled(states, 1, *move);
    if (is_small(*move, 1e-6)) return;  // The error that is left is about its square.
  }
  std::ranges::fill(states, inf);
}

std::array<Vector, RadauStep::stages> RadauStep::pull_back(View states, Span costate) const {
  const size_t n = costate.size();
  Vector last(states.size());
  std::ranges::copy(costate, Span(last).last(n).begin());
  const Vector adjoint = sgdcast::solve(transpose(jacobian(states)), last).value_or(Vector(last.size(), inf));
  std::array<Vector, stages> by_controls = controls;
  std::ranges::fill(costate, 0);
  for (size_t s = 0; s < stages; ++s) {
    add_scaled(costate, 1, View(adjoint).subspan(s * n, n));
    Vector seed(n);
    for (size_t r = 0; r < stages; ++r) add_scaled(seed, length * weights[r][s], View(adjoint).subspan(r * n, n));
    system.pull_back(times[s], states.subspan(s * n, n), controls[s], seed, Span(last).first(n), by_controls[s]);
  }
  return by_controls;
}

}  // namespace sgdcast
