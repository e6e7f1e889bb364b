#include "markov/plane_target.hpp"

#include "grid/regions.hpp"

namespace sgdcast {
namespace {

constexpr double rounding = 1e-12;
constexpr double short_jump = 0.8;  // In cells, as the root of the mean square.
constexpr double short_patched_jump = 0.5;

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
    : grid_(grid),
      target_(target),
      shares_(std::max<size_t>(1, labels), grid.size() + RowSums::block),
      outside_(shares_.columns, 1) {
  for (size_t k = 0; k < shares_.rows; ++k) {
    effort.spend(1e7);
    std::ranges::copy(region_weights(grid, labels > 1 ? labelled(target, k + 1.0) : target), shares_.row(k).begin());
    add_scaled(outside_, -1, shares_.row(k));
  }
  for (double& share : outside_) share = std::abs(share - std::round(share)) < rounding ? std::round(share) : share;
}

void PlaneTarget::allow_for_kink(const NextUpdate& next, Effort& effort) {
  has_kink_ = true;
  keeps_kink_ = has_thin_part(grid_, outside_);
  kink_.reset();  // The rows are those of the chain without it.
  kink_ = Kink(grid_, target_, outside_, shares_.rows, next, effort);
}

// The weights of a landing reach one node farther than the shares.
bool PlaneTarget::buries(size_t node) const {
  for (int k = 0; k < 9; ++k) {
    if (outside(node, {k / 3 - 1, k % 3 - 1}) != 0) return false;
  }
  return true;
}

// Each axis counts by how fast the shares change along it.
bool PlaneTarget::serves(size_t node, RowSums& jumps) const {
  const double own = outside_[node];
  if (own == 0 || own == 1) return true;
  const std::array changes{square(outside(node, {-1, 0}) - own) + square(outside(node, {1, 0}) - own),
                           square(outside(node, {0, -1}) - own) + square(outside(node, {0, 1}) - own)};
  const size_t cells = grid_.axes[1].cells;
  double moment = 0;
  jumps.visit_blocks([&](size_t first, View sums) {
    for (size_t to = first; to < first + sums.size(); ++to) {
      const std::array gaps{std::floor(1.0 * to / cells) - grid_.index(node, 0), 1.0 * (to % cells) - node % cells};
      for (size_t i = 0; i < 2; ++i) {
        const Axis& axis = grid_.axes[i];
        moment += sums[to - first] * changes.at(i) *
                  square(axis.is_periodic() ? std::remainder(gaps.at(i), axis.cells) : gaps.at(i));
      }
    }
  });
  return moment >= square(has_kink_ ? short_patched_jump : short_jump) * sum(changes);
}

// A negative arrival is right where the mass soon moves on. Under jumps far shorter than a cell it would breed mass.
double PlaneTarget::take(size_t node, RowSums& jumps, double slight, JumpChain& chain, Effort& effort) const {
  constexpr double most_bred = 0.25;  // Of what moves to other nodes.
  const double least = -most_bred * std::max(0.0, 1 - jumps.at(node));
  Vector arrivals(shares_.rows);
  std::vector<std::pair<size_t, double>> patched;
  jumps.visit_blocks([&](size_t first, std::span<double, RowSums::block> sums) {
    for (size_t k = 0; k < arrivals.size(); ++k) {
      for (size_t j = 0; j < sums.size(); ++j) arrivals[k] += sums[j] * shares_(k, first + j);
    }
    for (size_t j = 0; kink_ && j < sums.size(); ++j) {
      if (sums[j] != 0 && std::abs(sums[j]) * kink_->size(first + j) > slight) patched.emplace_back(first + j, sums[j]);
    }
    for (size_t j = 0; j < sums.size(); ++j) sums[j] *= outside_[first + j];
  });
  double work = 0;
  for (const auto& [to, mass] : patched) work += kink_->add(to, mass, jumps, arrivals);
  effort.spend(work);
  for (size_t k = 0; k < arrivals.size(); ++k) {
    arrivals[k] = std::max(arrivals[k], least);
    if (arrivals[k] != 0) chain.enter(k + 1.0, arrivals[k]);
  }
  return sum(arrivals);
}

}  // namespace sgdcast
