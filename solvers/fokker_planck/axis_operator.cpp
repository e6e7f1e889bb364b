#include "fokker_planck/axis_operator.hpp"

#include <array>

namespace sgdcast {
namespace {

constexpr size_t taps = 9;  // The usual stencil, which is summed in one pass.

// out[i] += factor x the sum over offsets of weights(offset, k) line(offset)[i].
template <class Line>
SGDCAST_INLINE void add_lines(const Matrix& weights, size_t k, double factor, Line line, double* out, size_t count) {
  for (size_t first = 0; first < weights.rows; first += taps) {
    std::array<const double*, taps> x;
    std::array<double, taps> w;
#pragma GCC unroll 9
    for (size_t j = 0; j < taps; ++j) {
      x[j] = line(std::min(first + j, weights.rows - 1));
      w[j] = first + j < weights.rows ? factor * weights(first + j, k) : 0;
    }
#pragma GCC ivdep
    for (size_t i = 0; i < count; ++i) {
      out[i] += (w[0] * x[0][i] + w[1] * x[1][i] + w[2] * x[2][i]) +
                (w[3] * x[3][i] + w[4] * x[4][i] + w[5] * x[5][i]) + (w[6] * x[6][i] + w[7] * x[7][i] + w[8] * x[8][i]);
    }
  }
}

SGDCAST_KERNEL void add_to_lines(const Matrix& weights, std::span<const AxisOperator::Row> ends, size_t stride,
                                 double factor, View in, Span out) {
  const size_t cells = weights.columns;
  const size_t reach = weights.rows / 2;
  for (size_t first = 0; first < in.size(); first += cells * stride) {
    const double* from = &in[first];
    double* to = &out[first];
    if (cells > 2 * reach) {
      add_lines(
          weights, reach, factor, [=](size_t offset) { return from + offset * stride; }, to + reach * stride,
          (cells - 2 * reach) * stride);
    }
    for (const AxisOperator::Row& row : ends) {
      if (stride > 1) {
        const auto line = [&](size_t offset) {
          return from + (row.index + offset + reach * cells - reach) % cells * stride;
        };
        add_lines(weights, row.index, factor, line, to + row.index * stride, stride);
        continue;
      }
      double total = 0;
      for (const AxisOperator::Entry& entry : row.entries) total += entry.weight * from[entry.column];
      to[row.index] += factor * total;
    }
  }
}

SGDCAST_KERNEL void add_from_ring(const Matrix& weights, size_t k, double factor, const Matrix& ring, Span out) {
  const size_t oldest = k % ring.rows;
  const auto line = [&](size_t offset) {
    return ring.row(oldest + offset < ring.rows ? oldest + offset : oldest + offset - ring.rows).data();
  };
  add_lines(weights, k, factor, line, out.data(), out.size());
}

}  // namespace

AxisOperator::AxisOperator(size_t reach, Matrix weights) : reach_(reach), weights_(std::move(weights)) {
  const size_t cells = weights_.columns;
  for (size_t k = 0; k < cells; ++k) {
    if (k >= reach && k + reach < cells) continue;
    Row& row = ends_.emplace_back(Row{k});
    for (size_t offset = 0; offset < weights_.rows; ++offset) {
      if (weights_(offset, k) != 0)
        row.entries.push_back({(k + offset + reach * cells - reach) % cells, weights_(offset, k)});
    }
  }
}

void AxisOperator::add(size_t stride, double factor, View in, Span out) const {
  add_to_lines(weights_, ends_, stride, factor, in, out);
}

void AxisOperator::add_row(size_t k, double factor, const Matrix& ring, Span out) const {
  add_from_ring(weights_, k, factor, ring, out);
}

}  // namespace sgdcast
