#include "ode/gaussian.hpp"

#include <Eigen/Core>

namespace sgdcast {
namespace {

using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Shown = Eigen::Map<const Dense>;

// J C + C J' + noise = 0,  as  -(J x I + I x J) vec C = vec noise.
std::optional<Matrix> solve_lyapunov(const Matrix& jacobian, Matrix noise) {
  const auto n = static_cast<Eigen::Index>(jacobian.rows);
  const Shown j(jacobian.values.data(), n, n);
  Matrix system(n * n, n * n);
  Eigen::Map<Dense> blocks(system.values.data(), n * n, n * n);
  for (Eigen::Index row = 0; row < n; ++row) {
    blocks.block(row * n, row * n, n, n) = -j;
    for (Eigen::Index column = 0; column < n; ++column)
      blocks.block(row * n, column * n, n, n).diagonal().array() -= j(row, column);
  }
  const std::optional<Vector> entries = solve(system, noise.values);
  if (!entries) return std::nullopt;
  noise.values = *entries;
  return noise;
}

}  // namespace

std::vector<Gaussian> gaussian_path(const Lineariser& at, const Gaussian& start, View times, Vector breakpoints,
                                    const OdeOptions& options, const Observer& observer) {
  const size_t n = start.mean.size();
  const auto unpack = [n](View x) {
    Gaussian gaussian{Vector(x.begin(), x.begin() + n), Matrix(n, n)};
    std::ranges::copy(x.subspan(n), gaussian.covariance.values.begin());
    return gaussian;
  };
  const OdeSystem system{.rhs =
                             [&](double t, View x, Span rate) {
                               const Linearisation local = at(t, x.first(n));
                               const Shown j(local.jacobian.values.data(), n, n);
                               const Dense pulled = j.lazyProduct(Shown(&x[n], n, n));
                               std::ranges::copy(local.drift, rate.begin());
                               Eigen::Map<Dense>(&rate[n], n, n) =
                                   pulled + pulled.transpose() + Shown(local.noise.values.data(), n, n);
                             },
                         .breakpoints = std::move(breakpoints),
                         .magnitude =
                             [n](View x) {
                               // It serves the mean, whose scale is the deviation, and the covariance.
                               const double variance = max_abs(x.subspan(n));
                               return 1e-3 * std::min(variance, std::sqrt(variance)) + 1e-9 * max_abs(x.first(n));
                             }};
  Vector state = start.mean;
  append(state, start.covariance.values);
  const auto integrator = make_integrator(system, state.size(), options);
  std::vector<Gaussian> path;
  for (size_t j = 0; j < times.size(); ++j) {
    const Observer by_time = [&](double t) { return goes_on(observer, t / times.back()); };
    if (state[0] == inf || !integrator->advance(state, j == 0 ? 0 : times[j - 1], times[j], by_time))
      std::ranges::fill(state, inf);
    path.push_back(unpack(state));
  }
  return path;
}

// Implicit Euler steps along the drift that grow into Newton's method. A step stays shorter than any growth time, so
// it follows the flow off a maximum rather than converging to it.
std::optional<Gaussian> gaussian_equilibrium(const Lineariser& at, Vector start, const Observer& observer) {
  const size_t n = start.size();
  double reach = 0.02;
  for (int iteration = 0; iteration < 3000 && all_finite(start); ++iteration) {
    poll(observer, 0);
    const Linearisation local = at(0, start);
    if (!all_finite(local.jacobian.values) || !all_finite(local.drift)) break;
    double growth = -inf;
    for (const std::complex<double> value : eigenvalues(local.jacobian)) growth = std::max(growth, value.real());
    reach = growth >= 0 ? std::min(reach, 0.3) : 1.1 * reach;
    Matrix system =
        diagonal_matrix(Vector(n, (max_abs(local.jacobian.values) + 1e-3 * max_abs(local.drift) + 1e-100) / reach));
    add_scaled(system.values, -1, local.jacobian.values);
    const std::optional<Vector> step = solve(system, local.drift);
    if (!step) break;
    const double spread = std::sqrt(max_abs(local.noise.values) / (max_abs(local.jacobian.values) + 1e-100));
    const bool rests = max_abs(*step) <= 1e-13 * (max_abs(start) + spread) + 1e-150;
    if (rests && growth < 0 && reach > 1e3) {
      const std::optional<Matrix> covariance = solve_lyapunov(local.jacobian, local.noise);
      return covariance ? std::optional(Gaussian{start, *covariance}) : std::nullopt;
    }
    if (rests && growth >= 0) break;
    add_scaled(start, 1, *step);
  }
  return std::nullopt;
}

}  // namespace sgdcast
