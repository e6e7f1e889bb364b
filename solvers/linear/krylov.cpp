#include "linear/krylov.hpp"

#include <utility>

#include "linear/arnoldi.hpp"

namespace sgdcast {
namespace {

// Extends the orthonormal basis by one product; returns the new column of the Hessenberg matrix.
Vector arnoldi_step(const LinearMap& a, std::vector<Vector>& basis) {
  Vector next(basis[0].size());
  a(basis.back(), next);
  Vector column = orthonormalise(basis, next);
  basis.push_back(std::move(next));
  return column;
}

Eigenpair rightmost_ritz_pair(const std::vector<Vector>& columns) {
  const size_t size = columns.size();
  Matrix h(size, size);
  for (size_t j = 0; j < size; ++j) {
    for (size_t i = 0; i < std::min(j + 2, size); ++i) h(i, j) = columns[j][i];
  }
  return rightmost_eigenpair(h);
}

}  // namespace

Eigenpair leading_eigenpair(const LinearMap& a, Vector guess, double tolerance) {
  const size_t longest = std::min<size_t>(guess.size(), 60);
  for (int restart = 0; restart < 40; ++restart) {
    scale(guess, 1 / norm(guess));
    std::vector<Vector> basis{guess};
    std::vector<Vector> columns;
    while (true) {
      columns.push_back(arnoldi_step(a, basis));
      const double leak = columns.back().back();
      if (!std::isfinite(leak)) throw SolverError("an eigenvalue iteration overflowed; rescale the inputs");
      const bool closed = leak <= 1e-14 * max_abs(columns.back()) || columns.size() == guess.size();
      if (!closed && columns.size() < longest && columns.size() % 3 != 0) continue;
      const Eigenpair ritz = rightmost_ritz_pair(columns);
      const bool converged = closed || leak * std::abs(ritz.vector.back()) <= tolerance * std::abs(ritz.value);
      if (!converged && columns.size() < longest) continue;
      std::ranges::fill(guess, 0);
      for (size_t i = 0; i < columns.size(); ++i) add_scaled(guess, ritz.vector[i], basis[i]);
      if (converged) return {ritz.value, guess};
      break;
    }
  }
  throw SolverError("the leading eigenvalue did not converge in 2,400 products; rescale the inputs");
}

bool solve_gmres(const LinearMap& a, View b, Span x, double tolerance, size_t max_products, size_t restart) {
  const double goal = tolerance * norm(b);
  for (size_t products = 0;; ++products) {
    Vector residual(b.size());
    a(x, residual);
    for (size_t i = 0; i < b.size(); ++i) residual[i] = b[i] - residual[i];
    Vector right{norm(residual)};
    if (right[0] <= goal) return true;
    if (products >= max_products || !std::isfinite(right[0])) return false;
    scale(residual, 1 / right[0]);
    std::vector<Vector> basis{std::move(residual)};
    std::vector<Vector> columns;
    std::vector<std::pair<double, double>> rotations;
    for (size_t k = 0; k < std::min(restart, b.size()) && std::abs(right[k]) > goal / 2; ++k, ++products) {
      Vector column = arnoldi_step(a, basis);
      for (size_t i = 0; i < k; ++i) {
        const auto [c, s] = rotations[i];
        const double upper = c * column[i] + s * column[i + 1];
        column[i + 1] = c * column[i + 1] - s * column[i];
        column[i] = upper;
      }
      const double length = std::hypot(column[k], column[k + 1]);
      if (!(length > 0)) return false;
      rotations.emplace_back(column[k] / length, column[k + 1] / length);
      column[k] = length;
      right.push_back(-rotations[k].second * right[k]);
      right[k] *= rotations[k].first;
      columns.push_back(std::move(column));
    }
    for (size_t k = columns.size(); k-- > 0;) {
      const double weight = right[k] / columns[k][k];
      for (size_t i = 0; i < k; ++i) right[i] -= weight * columns[k][i];
      add_scaled(x, weight, basis[k]);
    }
  }
}

bool solve_bicgstab(const LinearMap& a, const LinearMap& precondition, Span x, double tolerance, size_t max_products) {
  constexpr double drift = 1e-5;  // By rounding, between the residual and its recurrence.
  const double size = max_abs(x);
  if (size == 0) return true;
  Vector residual(x.begin(), x.end());
  scale(residual, 1 / size);
  const Vector right = residual;
  const double length = norm(right);
  Vector solution(x.size());
  Vector direction = residual;
  Vector step(x.size());
  Vector image(x.size());
  Vector turn(x.size());
  Vector shadow(x.size());  // The usual one, the right side, breaks down if that is a point.
  Random(0, 0).fill_normal(shadow);
  const auto advance = [&](double factor, View change) {
    add_scaled(solution, factor, step);
    add_scaled(residual, -factor, change);
    return !(norm(residual) > tolerance * length);
  };
  double overlap = dot(shadow, residual);
  for (size_t products = 0;; products += 2) {
    if (products >= max_products) return false;
    precondition(direction, step);
    a(step, image);
    const double alpha = overlap / dot(shadow, image);
    if (advance(alpha, image)) break;
    precondition(residual, step);
    a(step, turn);
    const double omega = dot(turn, residual) / dot(turn, turn);
    if (advance(omega, turn)) break;
    const double before = std::exchange(overlap, dot(shadow, residual));
    const double beta = overlap / before * alpha / omega;
    for (size_t k = 0; k < x.size(); ++k) direction[k] = residual[k] + beta * (direction[k] - omega * image[k]);
  }
  a(solution, image);
  add_scaled(image, -1, right);
  if (!(norm(image) <= (tolerance + drift) * length)) return false;
  for (size_t k = 0; k < x.size(); ++k) x[k] = size * solution[k];
  return true;
}

bool solve_conjugate_gradient(const LinearMap& a, View b, Span x, double tolerance, size_t max_products) {
  std::ranges::fill(x, 0);
  Vector residual(b.begin(), b.end());
  Vector direction = residual;
  Vector image(b.size());
  double size = dot(residual, residual);
  const double goal = square(tolerance) * size;
  for (size_t k = 0; k < max_products && size > goal; ++k) {
    a(direction, image);
    const double curvature = dot(direction, image);
    if (!(curvature > 0)) return false;
    add_scaled(x, size / curvature, direction);
    add_scaled(residual, -size / curvature, image);
    const double previous = size;
    size = dot(residual, residual);
    scale(direction, size / previous);
    add_scaled(direction, 1, residual);
  }
  return size <= goal;
}

Matrix observe_powers(const LinearMap& a, Vector x, const std::function<Vector(View)>& observe, View times,
                      const Observer& observer) {
  // x^t = E T_|k|(x), where k is the position of a fair random walk after t steps.
  Vector weight(times.size(), 1);
  Vector total(times.size());
  Matrix observed(times.size(), observe(x).size());
  Vector before(x.size());
  Vector next(x.size());
  const auto last = static_cast<size_t>(power_products(times.back()));
  for (size_t k = 0; k <= last; ++k) {
    if (k % 16 == 0) poll(observer, static_cast<double>(k) / (last + 1));
    const Vector term = observe(x);
    for (size_t j = 0; j < times.size(); ++j) {
      if (k > power_products(times[j]) || (static_cast<size_t>(times[j]) - k) % 2 != 0) continue;
      const double share = k == 0 ? weight[j] : 2 * weight[j];
      add_scaled(observed.row(j), share, term);
      total[j] += share;
      weight[j] *= (times[j] - k) / (times[j] + k + 2);
    }
    a(x, next);
    if (k > 0) {
      scale(next, 2);
      add_scaled(next, -1, before);
    }
    before.swap(x);
    x.swap(next);
  }
  for (size_t j = 0; j < times.size(); ++j) scale(observed.row(j), 1 / total[j]);
  return observed;
}

}  // namespace sgdcast
