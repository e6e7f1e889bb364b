#include "grid/swarm.hpp"

#include <numeric>
#include <utility>

#include "grid/start.hpp"

namespace sgdcast {
namespace {

// `cholesky` in place, for a size that is known.
template <size_t Size>
void factorise(std::array<std::array<double, Size>, Size>& a) {
  for (size_t j = 0; j < Size; ++j) {
    const auto rest = [&](size_t i) { return a[i][j] - std::inner_product(&a[j][0], &a[j][j], &a[i][0], 0.0); };
    const double pivot = rest(j);
    const bool is_regular = pivot > 1e-15 * a[j][j];
    a[j][j] = is_regular ? std::sqrt(pivot) : 0;
    for (size_t i = j + 1; i < Size; ++i) a[i][j] = is_regular ? rest(i) / a[j][j] : 0;
  }
}

}  // namespace

Swarm::Swarm(const DriftDiffusion& model, const DensityProblem& problem)
    : model_(model),
      d_(model.dimension()),
      x_(d_, paths),
      drift_(d_, paths),
      diffusion_(d_ * d_, paths),
      stiffness_(paths) {
  random_.fill_normal(x_.values);
  x_ = multiply(cholesky(square_matrix(problem.covariance, d_)), x_);
  for (size_t i = 0; i < d_; ++i) {
    for (double& x : x_.row(i)) x += problem.start[i];
  }
}

Vector Swarm::point(size_t path) const {
  Vector point;
  for (size_t i = 0; i < d_; ++i) point.push_back(x_(i, path));
  return point;
}

void Swarm::scatter(double scale) {
  const Matrix before = x_;
  for (size_t p = 0; p < paths; ++p) {
    for (size_t i = 0; i < d_; ++i) x_(i, p) += scale * std::pow(10.0, 7.0 * p / paths - 2) * random_.normal();
  }
  // Back towards the start, from where the model overflows or is undefined.
  for (int round = 0; round < 12; ++round) {
    model_.coefficients(0, x_.values, drift_.values, diffusion_.values);
    for (size_t k = 0; k < x_.values.size(); ++k) {
      if (std::abs(drift_.values[k]) < 1e50 && std::abs(diffusion_(k / paths * (d_ + 1), k % paths)) < 1e50) continue;
      for (size_t i = 0; i < d_; ++i) x_(i, k % paths) = (3 * before(i, k % paths) + x_(i, k % paths)) / 4;
    }
  }
  reach_ = scale;
}

void Swarm::confine(const Box& limits, View home) {
  for (size_t i = 0; i < d_; ++i)
    std::ranges::replace_if(x_.row(i), [&](double x) { return x < limits[i][0] || x > limits[i][1]; }, home[i]);
}

void Swarm::step(double time, Span lengths) {
  d_ == 1 ? step_in<1>(time, lengths) : d_ == 2 ? step_in<2>(time, lengths) : step_in<3>(time, lengths);
}

template <size_t D>
void Swarm::step_in(double time, Span lengths) {
  const Matrix drift_before = drift_;
  const Matrix diffusion_before = diffusion_;
  model_.coefficients(time, x_.values, drift_.values, diffusion_.values);
  const Matrix before = std::exchange(last_, x_);
  Matrix noise(paths, D);
  random_.fill_normal(noise.values);
  for (size_t p = 0; p < paths; ++p) {
    double moved = 0;
    double pulled = 0;
    double spread = 0;
    for (size_t i = 0; i < D && !before.empty(); ++i) {
      moved += square(x_(i, p) - before(i, p));
      pulled += square(drift_(i, p) - drift_before(i, p));
      spread += square(std::sqrt(std::abs(diffusion_(i * (D + 1), p))) -
                       std::sqrt(std::abs(diffusion_before(i * (D + 1), p))));
    }
    double outward = 0;
    for (size_t i = 0; i < D; ++i) outward += drift_(i, p) * x_(i, p);
    if (!std::isnan(outward)) is_pulled_back_[p] = outward < 0;
    if (moved > 0 && is_smooth_) stiffness_[p] = std::sqrt(pulled / moved) + 2 * spread / moved;
    for (size_t i = 0; i < D; ++i)
      lengths[p] = std::min(lengths[p], std::max(reach_, std::abs(x_(i, p))) / std::abs(drift_(i, p)));
    const double load = stiffness_[p] * lengths[p];
    std::array<std::array<double, D>, D> factor;
    for (size_t k = 0; k < D * D; ++k) factor[k / D][k % D] = 2 * diffusion_(k, p) * lengths[p] * (1 + load / 2);
    factorise(factor);
    for (size_t i = 0; i < D; ++i) {
      const double kick = std::inner_product(factor[i].begin(), factor[i].begin() + i + 1, noise.row(p).begin(), 0.0);
      x_(i, p) += (drift_(i, p) * lengths[p] + kick) / (1 + load);
      if (!(std::abs(x_(i, p)) < 1e30)) x_(i, p) = std::nan("");
    }
  }
  if (D > 1) follow_turns<D>(time, lengths);
  is_smooth_ = true;
}

// Euler's steps spiral outwards where the drift turns. This bends each step by as much of the drift's change across it
// as keeps a circle's radius.
template <size_t D>
void Swarm::follow_turns(double time, View lengths) {
  Matrix ahead = last_;
  Vector spans(paths);
  for (size_t p = 0; p < paths; ++p) {
    spans[p] = lengths[p] / (1 + stiffness_[p] * lengths[p]);
    for (size_t i = 0; i < D; ++i) ahead(i, p) += spans[p] * drift_(i, p);
  }
  Matrix turn(D, paths);
  Matrix unused(D * D, paths);
  model_.coefficients(time, ahead.values, turn.values, unused.values);
  add_scaled(turn.values, -1, drift_.values);
  for (size_t p = 0; p < paths; ++p) {
    double speed = 0;
    double along = 0;
    double change = 0;
    for (size_t i = 0; i < D; ++i) {
      speed += square(drift_(i, p));
      along += drift_(i, p) * turn(i, p);
      change += square(turn(i, p));
    }
    const double angle = (change - square(along) / speed) / speed;  // Squared.
    if (!(change < 4 * speed)) continue;
    const double share = spans[p] / (1 + std::sqrt(std::max(0.0, 1 - angle))) / std::max(1.0, angle);
    for (size_t i = 0; i < D; ++i) x_(i, p) += share * (turn(i, p) - along / speed * drift_(i, p));
  }
}

}  // namespace sgdcast
