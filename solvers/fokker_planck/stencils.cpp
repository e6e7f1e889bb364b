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

SGDCAST_KERNEL void add_along_lines(const AxisOperator& op, bool periodic, double factor, View in, Span out) {
  const size_t cells = op.weights.columns;
  const size_t width = op.weights.rows;
  Vector padded(cells + width + 8);
  for (size_t first = 0; first < in.size(); first += cells) {
    for (size_t k = 0; k < cells; ++k) padded[op.reach + k] = factor * in[first + k];
    for (size_t k = 0; periodic && k < op.reach; ++k) {
      padded[op.reach - 1 - k] = padded[op.reach + cells - 1 - k % cells];
      padded[op.reach + cells + k] = padded[op.reach + k % cells];
    }
    double* __restrict to = &out[first];
    for (size_t offset = 0; offset < width; offset += 3) {
      const double* __restrict w = op.weights.row(offset).data();
      const double* __restrict x = &padded[offset];
      if (offset + 3 <= width) {
        for (size_t k = 0; k < cells; ++k) to[k] += w[k] * x[k] + w[cells + k] * x[k + 1] + w[2 * cells + k] * x[k + 2];
      } else {
        for (size_t rest = 0; offset + rest < width; ++rest) {
          for (size_t k = 0; k < cells; ++k) to[k] += w[rest * cells + k] * x[k + rest];
        }
      }
    }
  }
}

SGDCAST_KERNEL void add_across_lines(const AxisOperator& op, size_t inner, double factor, View in, Span out) {
  const size_t cells = op.weights.columns;
  for (size_t first = 0; first < in.size(); first += cells * inner) {
    for (size_t k = 0; k < cells; ++k) {
      double* __restrict to = &out[first + k * inner];
      // Beyond a wall the weight is zero, so wrapping round is harmless.
      const auto line = [&](size_t offset) {
        size_t index = k + offset + 2 * cells - op.reach;
        while (index >= cells) index -= cells;
        return &in[first + index * inner];
      };
      const auto weight = [&](size_t offset) { return offset < op.weights.rows ? factor * op.weights(offset, k) : 0; };
      for (size_t offset = 0; offset < op.weights.rows; offset += 3) {
        const double* __restrict a = line(offset);
        const double* __restrict b = line(offset + 1);
        const double* __restrict c = line(offset + 2);
        const double u = weight(offset);
        const double v = weight(offset + 1);
        const double w = weight(offset + 2);
        for (size_t i = 0; i < inner; ++i) to[i] += u * a[i] + v * b[i] + w * c[i];
      }
    }
  }
}

}  // namespace

void AxisOperator::add(const Grid& grid, size_t axis, double factor, View in, Span out) const {
  const size_t inner = grid.stride(axis);
  inner == 1 ? add_along_lines(*this, grid.axes[axis].is_periodic(), factor, in, out)
             : add_across_lines(*this, inner, factor, in, out);
}

AxisOperator conservative_derivative(const Axis& axis, size_t order, size_t half) {
  const size_t cells = axis.cells;
  AxisOperator op{half, Matrix(2 * half + 1, cells)};
  if (order > 2) {
    const Vector weights = central_weights(order, half);
    for (size_t k = 0; k < cells; ++k) {
      for (size_t j = 0; j < weights.size(); ++j)
        op.weights(j, k) = axis.is_periodic() || (k + j >= half && k + j < cells + half) ? weights[j] : 0;
    }
    return op;
  }
  std::vector<Vector> faces(half + 1);
  for (size_t narrow = 1; narrow <= half; ++narrow) faces[narrow] = face_weights(order, narrow);
  for (size_t face = axis.is_periodic() ? 0 : 1; face < cells; ++face) {  // Between nodes face - 1 and face.
    const size_t narrow = axis.is_periodic() ? half : std::min({half, face, cells - face});
    for (size_t j = 0; j < 2 * narrow; ++j) {
      op.weights(half - narrow + j + 1, face == 0 ? cells - 1 : face - 1) += faces[narrow][j];
      op.weights(half - narrow + j, face) -= faces[narrow][j];
    }
  }
  for (size_t side = 0; side < 2; ++side) {
    if (order == 2 && axis.walls[side] == Wall::absorbing) op.weights(half, side * (cells - 1)) -= 2;
  }
  return op;
}

AxisOperator pointwise_derivative(const Axis& axis, size_t half) {
  const size_t cells = axis.cells;
  AxisOperator op{half, Matrix(2 * half + 1, cells)};
  std::vector<Vector> central(half + 1);
  for (size_t narrow = 1; narrow <= half; ++narrow) central[narrow] = central_weights(1, narrow);
  for (size_t k = 0; k < cells; ++k) {
    const size_t narrow = axis.is_periodic() ? half : std::min({half, k, cells - 1 - k});
    for (size_t j = 0; j < central[narrow].size(); ++j) op.weights(half - narrow + j, k) = central[narrow][j];
    if (narrow > 0) continue;
    const double inward = k == 0 ? 1 : -1;
    const bool absorbs = axis.walls[k == 0 ? 0 : 1] == Wall::absorbing;
    op.weights(half, k) = absorbs ? inward / 2 : -inward;
    op.weights(k == 0 ? half + 1 : half - 1, k) = absorbs ? inward / 2 : inward;
  }
  return op;
}

}  // namespace sgdcast
