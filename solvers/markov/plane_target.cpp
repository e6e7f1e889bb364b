#include "markov/plane_target.hpp"

#include "grid/regions.hpp"

namespace sgdcast {
namespace {

constexpr double rounding = 1e-12;

// The enclosure is that of all targets, and serves only to find their edges.
Condition labelled(const Condition& target, double label) {
  Condition own = [&target, label](View points, Span inside) {
    target(points, inside);
    for (double& each : inside) each = each == label ? 1 : 0;
  };
  own.enclose = target.enclose;
  return own;
}

}  // namespace

PlaneTarget::PlaneTarget(const Grid& grid, const Condition& target, size_t labels, Effort& effort)
    : shares_(std::max<size_t>(1, labels), grid.size() + RowSums::block),
      kept_(shares_.columns, 1),
      stride_(grid.stride(0)) {
  for (size_t k = 0; k < shares_.rows; ++k) {
    effort.spend(1e7);
    std::ranges::copy(region_weights(grid, labels > 1 ? labelled(target, k + 1.0) : target), shares_.row(k).begin());
    add_scaled(kept_, -1, shares_.row(k));
  }
  for (double& share : kept_) share = std::abs(share) < rounding ? 0 : share;
}

bool PlaneTarget::serves(size_t node, const RowSums& jumps) const {
  constexpr double peak = 1.6;  // Over the neighbours. A normal law has it if its deviation is a cell.
  if (std::min(std::abs(kept_[node]), std::abs(1 - kept_[node])) < rounding) return true;
  double beside = 0;
  for (const size_t other : {node - stride_, node - 1, node + 1, node + stride_})
    beside = std::max(beside, other < kept_.size() ? jumps.at(other) : 0);
  return jumps.at(node) <= peak * beside;
}

// A negative arrival is right where the mass soon moves on. Under jumps far shorter than a cell it would breed mass.
double PlaneTarget::take(RowSums& jumps, JumpChain& chain) const {
  constexpr double most_bred = 0.25;  // Of what moves to other nodes.
  const double least = -most_bred * std::max(0.0, 1 - jumps.at(chain.size()));
  Vector arrivals(shares_.rows);
  jumps.visit_blocks([&](size_t first, std::span<double, RowSums::block> sums) {
    for (size_t k = 0; k < arrivals.size(); ++k) {
      for (size_t j = 0; j < sums.size(); ++j) arrivals[k] += sums[j] * shares_(k, first + j);
    }
    for (size_t j = 0; j < sums.size(); ++j) sums[j] *= kept_[first + j];
  });
  for (size_t k = 0; k < arrivals.size(); ++k) {
    arrivals[k] = std::max(arrivals[k], least);
    if (arrivals[k] != 0) chain.enter(k + 1.0, arrivals[k]);
  }
  return sum(arrivals);
}

}  // namespace sgdcast
