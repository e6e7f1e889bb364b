#include "fokker_planck/stencils.hpp"

namespace sgdcast {
namespace {

using Weights = std::array<double, 32>;

// The weights for a derivative at the middle of 2 half + 1 nodes.
constexpr Weights central_weights(size_t order, size_t half) {
  Weights weights{};
  for (size_t j = 0; j <= 2 * half; ++j) {
    Weights taylor{1};  // Of node j's Lagrange polynomial, about the middle.
    for (size_t k = 0; k <= 2 * half; ++k) {
      if (k == j) continue;
      const double node = static_cast<double>(k) - half;
      for (size_t power = order + 1; power-- > 0;)
        taylor[power] = ((power > 0 ? taylor[power - 1] : 0) - node * taylor[power]) / (static_cast<double>(j) - k);
    }
    weights[j] = taylor[order];
    for (size_t k = 2; k <= order; ++k) weights[j] *= k;
  }
  return weights;
}

// The flux whose difference between two faces is that central derivative.
constexpr Weights face_weights(size_t order, size_t half) {
  Weights weights = central_weights(order, half);
  double total = 0;
  for (size_t j = 0; j < 2 * half; ++j) weights[j] = total -= weights[j];
  return weights;
}

constexpr auto by_half(Weights (*weights)(size_t, size_t), size_t order) {
  std::array<Weights, widest_half + 1> all{};
  for (size_t half = 1; half <= widest_half; ++half) all[half] = weights(order, half);
  return all;
}

constexpr std::array faces{by_half(face_weights, 1), by_half(face_weights, 2)};
constexpr auto slopes = by_half(central_weights, 1);

}  // namespace

AxisOperator conservative_derivative(const Axis& axis, size_t order, size_t half) {
  const size_t cells = AxisOperator::distinct_rows(axis.cells, half);
  Matrix band(cells, 2 * half + 1);
  if (order > 2) {
    const Weights weights = central_weights(order, half);
    for (size_t k = 0; k < cells; ++k) {
      for (size_t j = 0; j < band.columns; ++j)
        band(k, j) = axis.is_periodic() || (k + j >= half && k + j < cells + half) ? weights[j] : 0;
    }
    return {axis.cells, std::move(band)};
  }
  for (size_t face = axis.is_periodic() ? 0 : 1; face < cells; ++face) {  // Between nodes face - 1 and face.
    const size_t narrow = axis.is_periodic() ? half : std::min({half, face, cells - face});
    for (size_t j = 0; j < 2 * narrow; ++j) {
      band(face == 0 ? cells - 1 : face - 1, half - narrow + j + 1) += faces[order - 1][narrow][j];
      band(face, half - narrow + j) -= faces[order - 1][narrow][j];
    }
  }
  for (size_t side = 0; side < 2; ++side) {
    if (order == 2 && axis.walls[side] == Wall::absorbing) band(side * (cells - 1), half) -= 2;
  }
  return {axis.cells, std::move(band)};
}

AxisOperator pointwise_derivative(const Axis& axis, size_t half) {
  const size_t cells = AxisOperator::distinct_rows(axis.cells, half);
  Matrix band(cells, 2 * half + 1);
  for (size_t k = 0; k < cells; ++k) {
    const size_t narrow = axis.is_periodic() ? half : std::min({half, k, cells - 1 - k});
    for (size_t j = 0; j <= 2 * narrow; ++j) band(k, half - narrow + j) = slopes[narrow][j];
    if (narrow > 0) continue;
    const double inward = k == 0 ? 1 : -1;
    const bool absorbs = axis.walls[k == 0 ? 0 : 1] == Wall::absorbing;
    band(k, half) = absorbs ? inward / 2 : -inward;
    band(k, k == 0 ? half + 1 : half - 1) = absorbs ? inward / 2 : inward;
  }
  return {axis.cells, std::move(band)};
}

}  // namespace sgdcast
