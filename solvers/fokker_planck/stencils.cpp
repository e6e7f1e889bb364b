#include "fokker_planck/stencils.hpp"

namespace sgdcast {
namespace {

// The weights for a derivative at the middle of 2 half + 1 nodes.
Vector central_weights(size_t order, size_t half) {
  Vector weights(2 * half + 1);
  for (size_t j = 0; j < weights.size(); ++j) {
    std::array<double, 24> taylor{1};  // Of node j's Lagrange polynomial, about the middle.
    for (size_t k = 0; k < weights.size(); ++k) {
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
Vector face_weights(size_t order, size_t half) {
  Vector weights = central_weights(order, half);
  weights.pop_back();
  double total = 0;
  for (double& weight : weights) weight = total -= weight;
  return weights;
}

}  // namespace

AxisOperator conservative_derivative(const Axis& axis, size_t order, size_t half) {
  const size_t cells = axis.cells;
  Matrix band(2 * half + 1, cells);
  if (order > 2) {
    const Vector weights = central_weights(order, half);
    for (size_t k = 0; k < cells; ++k) {
      for (size_t j = 0; j < weights.size(); ++j)
        band(j, k) = axis.is_periodic() || (k + j >= half && k + j < cells + half) ? weights[j] : 0;
    }
    return {half, std::move(band)};
  }
  std::vector<Vector> faces(half + 1);
  for (size_t narrow = 1; narrow <= half; ++narrow) faces[narrow] = face_weights(order, narrow);
  for (size_t face = axis.is_periodic() ? 0 : 1; face < cells; ++face) {  // Between nodes face - 1 and face.
    const size_t narrow = axis.is_periodic() ? half : std::min({half, face, cells - face});
    for (size_t j = 0; j < 2 * narrow; ++j) {
      band(half - narrow + j + 1, face == 0 ? cells - 1 : face - 1) += faces[narrow][j];
      band(half - narrow + j, face) -= faces[narrow][j];
    }
  }
  for (size_t side = 0; side < 2; ++side) {
    if (order == 2 && axis.walls[side] == Wall::absorbing) band(half, side * (cells - 1)) -= 2;
  }
  return {half, std::move(band)};
}

AxisOperator pointwise_derivative(const Axis& axis, size_t half) {
  const size_t cells = axis.cells;
  Matrix band(2 * half + 1, cells);
  std::vector<Vector> central(half + 1);
  for (size_t narrow = 1; narrow <= half; ++narrow) central[narrow] = central_weights(1, narrow);
  for (size_t k = 0; k < cells; ++k) {
    const size_t narrow = axis.is_periodic() ? half : std::min({half, k, cells - 1 - k});
    for (size_t j = 0; j < central[narrow].size(); ++j) band(half - narrow + j, k) = central[narrow][j];
    if (narrow > 0) continue;
    const double inward = k == 0 ? 1 : -1;
    const bool absorbs = axis.walls[k == 0 ? 0 : 1] == Wall::absorbing;
    band(half, k) = absorbs ? inward / 2 : -inward;
    band(k == 0 ? half + 1 : half - 1, k) = absorbs ? inward / 2 : inward;
  }
  return {half, std::move(band)};
}

}  // namespace sgdcast
