#include "markov/plane_spread.hpp"

#include "core/reduce.hpp"
#include "markov/spline_weights.hpp"

namespace sgdcast {
namespace {

using Octet = float __attribute__((vector_size(32)));
constexpr size_t width = PlaneSpread::width;
// Neighbouring points write to overlapping places, and would wait for each other.
constexpr size_t interleaved = 16;

// At an offset from the middle of nodes that lie one apart.
SGDCAST_INLINE Octet lagrange_octet(float offset) {
  constexpr Octet own{-3.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5};
  constexpr Octet inner{0.25, 0.25, 0.25, 2.25, 2.25, 0.25, 0.25, 0.25};  // The squares of the other three pairs.
  constexpr Octet middle{2.25, 2.25, 6.25, 6.25, 6.25, 6.25, 2.25, 2.25};
  constexpr Octet outer{6.25, 12.25, 12.25, 12.25, 12.25, 12.25, 12.25, 6.25};
  constexpr Octet divisor{-5040, 720, -240, 144, -144, 240, -720, 5040};
  const Octet at = offset - Octet{};
  const Octet squared = at * at;
  return ((squared - inner) * (squared - middle)) * ((squared - outer) * ((at + own) * (1 / divisor)));
}

SGDCAST_INLINE Octet spline_octet(float offset) {
  Octet total{};
#pragma GCC unroll 8
  for (size_t k = 1; k <= width; ++k) {
    Octet term;
    std::memcpy(&term, spline::terms[width - k].data(), sizeof term);
    total = total * offset + term;
  }
  return total;
}

// Returns the first and the last corner.
SGDCAST_KERNEL std::array<int, 2> locate(const WeightedPoints& points, double unit, int stride, int* __restrict corners,
                                         float* __restrict parts) {
  const size_t count = points.weights.size();
  const double* positions = points.positions.data();
  const double* weights = points.weights.data();
  const double* skipped = points.skipped.data();
  int first = std::numeric_limits<int>::max();
  int last = 0;
  for (size_t q = 0; q < count; ++q) {
    const double across = skipped[q] == 0 ? positions[q] : 0;
    const double along = skipped[q] == 0 ? positions[count + q] : 0;
    const auto line = static_cast<int>(across + 1);
    const auto place = static_cast<int>(along + 1);
    corners[q] = line * stride + place;
    first = std::min(first, corners[q]);
    last = std::max(last, corners[q]);
    parts[q] = static_cast<float>(weights[q] * (skipped[q] == 0 ? unit : 0));
    parts[count + q] = static_cast<float>(across - line + 0.5);
    parts[2 * count + q] = static_cast<float>(along - place + 0.5);
  }
  return {first, last};
}

SGDCAST_KERNEL void add_points(std::span<const int> corners, const float* parts, size_t stride, bool is_spline,
                               float* padded) {
  const size_t count = corners.size();
  for (size_t phase = 0; phase < interleaved; ++phase) {
    for (size_t q = phase; q < count; q += interleaved) {
      const Octet across = is_spline ? spline_octet(parts[count + q]) : lagrange_octet(parts[count + q]);
      const Octet along =
          parts[q] * (is_spline ? spline_octet(parts[2 * count + q]) : lagrange_octet(parts[2 * count + q]));
      float* to = padded + corners[q];
#pragma GCC unroll 8
      for (size_t k = 0; k < width; ++k, to += stride) {
        Octet sums;
        std::memcpy(&sums, to, sizeof sums);
        sums += across[k] * along;
        std::memcpy(to, &sums, sizeof sums);
      }
    }
  }
}

// Moves the values through the filter, whose taps lie so far apart.
SGDCAST_WIDE_KERNEL void filter(std::span<float> values, size_t step, float* __restrict sums) {
  for (size_t tap = 0; tap < spline::filter.size(); ++tap) {
    for (size_t k = 0; k < values.size(); ++k) sums[tap * step + k] += spline::filter[tap] * values[k];
  }
  std::ranges::fill(values, 0);
}

SGDCAST_KERNEL void take_line(std::span<float> padded, double factor, Span line) {
  for (size_t k = 0; k < line.size(); ++k) line[k] = factor * padded[k];
  std::ranges::fill(padded, 0);
}

}  // namespace

PlaneSpread::PlaneSpread(const Grid& grid, Weights weights)
    : reach_(weights == Weights::spline ? spline::reach : 0),
      cells_(grid.axes[1].cells),
      line_(cells_ + width + 2 * reach_) {
  const size_t margin = width / 2 + reach_;
  for (size_t i = 0; i < 2; ++i) {
    for (size_t k = 0; k < grid.axes[i].cells + 2 * margin; ++k) nodes_[i].push_back(grid.axes[i].folded(k, margin));
  }
  padded_.resize(nodes_[0].size() * line_.size());
  if (reach_ > 0) half_filtered_.resize(padded_.size());
}

double PlaneSpread::operator()(const WeightedPoints& points, size_t home, RowSums& sums) {
  const size_t count = points.weights.size();
  const size_t stride = line_.size();
  const double heaviest = max_abs(points.weights);
  if (heaviest == 0) return 0;
  corners_.resize(count);
  parts_.resize(3 * count);
  const auto [first, last] = locate(points, 1 / heaviest, static_cast<int>(stride), corners_.data(), parts_.data());
  add_points(corners_, parts_.data(), stride, reach_ > 0, padded_.data());
  const size_t top = first / stride;
  const size_t lines = last / stride + width - top;
  if (reach_ > 0) {
    filter(std::span(padded_).subspan(top * stride, lines * stride), 1, half_filtered_.data());
    filter(std::span(half_filtered_).first(lines * stride), stride, &padded_[top * stride]);
  }
  const size_t margin = width / 2 + reach_;
  double missing = interleaved_sum(count, [&](size_t q) { return points.skipped[q] == 0 ? points.weights[q] : 0; });
  for (size_t line = top; line < top + lines + 2 * reach_; ++line) {
    take_line(std::span(padded_).subspan(line * stride, stride), heaviest, line_);
    missing -= sum(line_);
    for (size_t k = 0; k < margin; ++k) {
      for (const size_t ghost : {k, stride - 1 - k}) line_[margin + nodes_[1][ghost]] += line_[ghost];
    }
    sums.add(nodes_[0][line] * cells_, View(line_).subspan(margin, cells_));
  }
  sums.add(home, missing);
  return 30.0 * count + 3.0 * (last - first) + 1.0 * reach_ * (lines + reach_) * stride;
}

}  // namespace sgdcast
