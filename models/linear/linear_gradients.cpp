#include "linear/linear_gradients.hpp"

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

SGDCAST_FUSED_KERNEL void add_inputs(const double* weights, const Terms& terms, const double* __restrict x,
                                     size_t components, double* target) {
  const double* y = x + components * lanes;
  const double* __restrict factor = terms.gradient.data();
  alignas(64) Lanes length = lane_dots(x, weights, components);
  for (size_t k = 0; k < lanes; ++k) length[k] = factor[k] * (length[k] - y[k]);
  if (!terms.curvature.empty()) {
    const Lanes bend = lane_dots(x, terms.along.data(), components);
    for (size_t k = 0; k < lanes; ++k) length[k] += terms.curvature[k] * bend[k];
  }
  double* __restrict out = target;
  const double* __restrict keep = terms.keep.empty() ? nullptr : terms.keep.data();
  for (size_t i = 0; i < components * lanes; i += lanes) {
    if (keep == nullptr) {
      for (size_t k = 0; k < lanes; ++k) out[i + k] += length[k] * x[i + k];
    } else {
      for (size_t k = 0; k < lanes; ++k) out[i + k] = keep[k] * out[i + k] + length[k] * x[i + k];
    }
  }
}

SGDCAST_WIDE_KERNEL void squared_lengths(const double* x, size_t components, Span out) {
  std::ranges::copy(lane_dots(x, x, components), out.begin());
}

}  // namespace

LinearGradients::LinearGradients(const LinearModel& model)
    : Gradients(model), linear_(model), components_(model.dimension()), sample_((components_ + 1) * lanes) {}

void LinearGradients::accumulate(View weights, const Terms& terms, Span out) {
  add_inputs(weights.data(), terms, sample_.data(), components_, out.data());
}

void LinearGradients::trace(View /*weights*/, Span out) { squared_lengths(sample_.data(), components_, out); }

void LinearGradients::accumulate_mean(View weights, const Terms& terms, Span out) {
  if (optimum_.empty()) optimum_ = linear_.optimum({Vector(components_)});
  Matrix v(components_, lanes);
  for (size_t i = 0; i < v.rows; ++i) {
    for (size_t k = 0; k < lanes; ++k) {
      v(i, k) = terms.gradient[k] * (weights[i * lanes + k] - optimum_[i]);
      if (!terms.curvature.empty()) v(i, k) += terms.curvature[k] * terms.along[i * lanes + k];
    }
  }
  multiply_by_hessian(v, false);
  add_scaled(out, 1, v.values);
}

void LinearGradients::precondition(View /*weights*/, Span values) {
  Matrix v(components_, lanes);
  std::ranges::copy(values, v.values.begin());
  multiply_by_hessian(v, true);
  std::ranges::copy(v.values, values.begin());
}

void LinearGradients::multiply_by_hessian(Matrix& v, bool inverse) const {
  const Matrix& basis = linear_.basis();
  if (!basis.empty()) {
    Matrix modes(basis.columns, lanes);
    multiply_add(basis.columns, basis.rows, lanes, {basis.values.data(), 1, basis.columns}, v.values.data(), lanes,
                 modes.values.data(), lanes);
    v = std::move(modes);
  }
  for (size_t i = 0; i < v.rows; ++i) {
    const double eigenvalue = linear_.eigenvalues()[i];
    scale(v.row(i), inverse && eigenvalue > 0 ? 1 / eigenvalue : eigenvalue);
  }
  if (!basis.empty()) v = multiply(basis, v);
}

}  // namespace sgdcast
