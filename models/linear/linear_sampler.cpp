#include "linear/linear_sampler.hpp"

#include <array>

namespace sgdcast {
namespace {

constexpr size_t lanes = Random::lanes;
using Lanes = std::array<double, lanes>;

SGDCAST_INLINE Lanes lane_dots(const double* x, const double* y, size_t components) {
  alignas(64) Lanes sums;
  for (size_t k = 0; k < lanes; ++k) sums[k] = x[k] * y[k];
  for (size_t i = lanes; i < components * lanes; i += lanes) {
    for (size_t k = 0; k < lanes; ++k) sums[k] += x[i + k] * y[i + k];
  }
  return sums;
}

SGDCAST_WIDE_KERNEL void move_along_inputs(const Move& move, const double* __restrict x, size_t components) {
  const double* y = x + components * lanes;
  // Plain descent of one weight needs no array between passes.
  if (components == 1 && move.target == move.weights && move.curvature == nullptr && move.keep == nullptr) {
    double* __restrict w = move.target;
    const double* __restrict rate = move.rate;
    for (size_t k = 0; k < lanes; ++k) w[k] += rate[k] * (y[k] - x[k] * w[k]) * x[k];
    return;
  }
  alignas(64) Lanes length = lane_dots(x, move.weights, components);
  for (size_t k = 0; k < lanes; ++k) length[k] = move.rate[k] * (y[k] - length[k]);
  if (move.curvature != nullptr) {
    Lanes bend = lane_dots(x, move.previous, components);
    if (move.cap > 0) {
      const Lanes size = lane_dots(x, x, components);
      for (size_t k = 0; k < lanes; ++k) bend[k] /= std::max(1.0, move.cap * size[k]);
    }
    for (size_t k = 0; k < lanes; ++k) length[k] -= move.curvature[k] * bend[k];
  }
  double* __restrict target = move.target;
  double* __restrict follower = move.follower;
  const double* __restrict keep = move.keep;
  for (size_t i = 0; i < components * lanes; i += lanes) {
    if (keep == nullptr) {
      for (size_t k = 0; k < lanes; ++k) target[i + k] += length[k] * x[i + k];
    } else {
      for (size_t k = 0; k < lanes; ++k)
        follower[i + k] += target[i + k] = keep[k] * target[i + k] + length[k] * x[i + k];
    }
  }
}

}  // namespace

LinearSampler::LinearSampler(const LinearModel& model) : model_(model), sample_((model.dimension() + 1) * lanes) {}

void LinearSampler::move(const Move& move, Random& random, const size_t* rows) {
  draw(random, rows, sample_);
  move_along_inputs(move, sample_.data(), sample_.size() / lanes - 1);
}

void LinearSampler::mean_move(const Move& move) {
  if (optimum_.empty()) optimum_ = model_.optimum({Vector(model_.dimension())});
  Matrix v(model_.dimension(), lanes);
  for (size_t i = 0; i < v.rows; ++i) {
    for (size_t k = 0; k < lanes; ++k) {
      v(i, k) = move.rate[k] * (move.weights[i * lanes + k] - optimum_[i]);
      if (move.curvature != nullptr) v(i, k) += move.curvature[k] * move.previous[i * lanes + k];
    }
  }
  multiply_by_hessian(v, false);
  add_scaled({move.target, v.values.size()}, -1, v.values);
}

void LinearSampler::precondition(const double* /*weights*/, Span step) {
  Matrix v(model_.dimension(), lanes);
  std::ranges::copy(step, v.values.begin());
  multiply_by_hessian(v, true);
  std::ranges::copy(v.values, step.begin());
}

void LinearSampler::multiply_by_hessian(Matrix& v, bool inverse) const {
  const Matrix& basis = model_.basis();
  if (!basis.empty()) {
    Matrix modes(basis.columns, lanes);
    multiply_add(basis.columns, basis.rows, lanes, {basis.values.data(), 1, basis.columns}, v.values.data(), lanes,
                 modes.values.data(), lanes);
    v = std::move(modes);
  }
  for (size_t i = 0; i < v.rows; ++i) {
    const double eigenvalue = model_.eigenvalues()[i];
    scale(v.row(i), inverse && eigenvalue > 0 ? 1 / eigenvalue : eigenvalue);
  }
  if (!basis.empty()) v = multiply(basis, v);
}

}  // namespace sgdcast
