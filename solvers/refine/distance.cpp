#include "refine/distance.hpp"

#include <numeric>

namespace sgdcast {
namespace {

constexpr double vanished = 1e-150;  // Less mass has no shape.
constexpr double empty_well = 1e-300;
constexpr double pointlike = 1e-6;  // Beside the way that a law has come, or between two boxes.
constexpr double collapsed = 0.01;  // Of the scale of a law that shrinks to a point: a deviation that no longer counts.
constexpr double ringing = 20;      // Times the gap of the distribution functions: an L1 distance that atoms make.

// At the faces of the cells. A mass is the density at a centre times the width, which is the cell's share to second
// order only.
Vector distribution(View masses) {
  Vector below(masses.size() + 1);
  std::partial_sum(masses.begin(), masses.end(), below.begin() + 1);
  for (size_t k = 1; k < masses.size(); ++k) below[k] += (masses[k] - masses[k - 1]) / 24;
  return below;
}

// The largest gap between the distribution functions along an axis. Next to an atom that never closes, and the area
// between them, over the scale, takes its place.
double distribution_gap(const Grid& coarse, View few, const Grid& fine, View many, size_t i, double scale) {
  const Vector below = distribution(marginal(fine, many, i));
  const Vector own = distribution(marginal(coarse, few, i));
  const Axis lattice{.cells = below.size()};
  Axis faces = coarse.axes[i];
  const double half = faces.step() / 2;
  faces.low += half;
  faces.high += half;
  const Vector places = faces.nodes();
  double largest = 0;
  double area = 0;
  for (size_t k = 0; k < places.size(); ++k) {
    const Stencil s = stencil(lattice, fine.axes[i].position(places[k]) + 0.5, 6, Edges::clamp);
    const double gap = std::abs(dot(View(s.weights).first(s.count), View(below).subspan(s.nodes[0])) - own[k + 1]);
    largest = std::max(largest, gap);
    area += gap * faces.width(places[k]);
  }
  return std::min(largest, area / scale);
}

double mass_within(const Grid& grid, View masses, const Well& well) {
  std::vector<Vector> nodes;
  for (size_t i = 0; i < grid.dimension(); ++i) {
    const Axis& axis = grid.axes[i];
    const auto index = [&](double x) { return std::clamp(std::round(axis.position(x)), 0.0, axis.cells - 1.0); };
    const double reach = std::min(2 * well.widths[i], axis.length());
    Vector& own = nodes.emplace_back();
    for (double k = index(well.centre[i] - reach), last = index(well.centre[i] + reach); k <= last; ++k)
      own.push_back(k * grid.stride(i));
  }
  const Vector parts = product_points(nodes);
  const size_t count = parts.size() / nodes.size();
  double total = 0;
  for (size_t p = 0; p < count; ++p) {
    double node = 0;
    for (size_t i = 0; i < nodes.size(); ++i) node += parts[i * count + p];
    total += masses[static_cast<size_t>(node)];
  }
  return std::max(std::abs(total), empty_well);
}

// Two grids agree on a well that both find empty. But its depth may be off by several times as much as it has moved.
double doubt(double coarse, double fine) {
  const double moved = std::abs(std::log(fine / coarse));
  return moved < 1 ? 0 : std::min(1.0, fine * std::exp(std::min(4 * moved, 700.0)));
}

}  // namespace

double DensityMeasure::distance(const Frames& coarse, const Frames& fine) const {
  const size_t d = fine.grid().dimension();
  const bool is_wider = std::abs(fine.grid().volume() / coarse.grid().volume() - 1) > pointlike;
  Vector scales(d);
  for (size_t k = 0; k < fine.count() * d; ++k) {
    const FrameMoments& each = fine.moments(k / d);
    const double way = std::abs(each.mean[k % d] - start[k % d]) * (collapses ? 1 : pointlike);
    scales[k % d] = std::max(scales[k % d], 3 * std::sqrt(std::abs(each.covariance[k % d * (d + 1)]) + square(way)));
  }
  double worst = 0;
  for (size_t frame = first_frame; frame < fine.count(); ++frame) {
    FrameMoments before = coarse.moments(frame);
    FrameMoments after = fine.moments(frame);
    if (std::max(std::abs(before.mass), std::abs(after.mass)) < vanished) continue;
    if (!(before.mass > 0 && after.mass > 0)) return 2;
    Vector few = coarse.masses(frame);
    Vector many = fine.masses(frame);
    for (size_t k = 0; wells.size() > 1 && k < wells.size(); ++k)
      worst =
          std::max(worst, doubt(mass_within(coarse.grid(), few, wells[k]), mass_within(fine.grid(), many, wells[k])));
    scale(few, 1 / before.mass);
    scale(many, 1 / after.mass);
    double gap = 0;
    for (size_t i = 0; spikes != Spikes::none && i < d; ++i)
      gap = std::max(gap, has_shape ? distribution_gap(coarse.grid(), few, fine.grid(), many, i, scales[i]) : 0);
    if (has_shape && spikes != Spikes::certain) {
      const Vector sampled = resample(fine.grid(), many, coarse.grid());
      const double strong = distance_l1(sampled, few) + (is_wider ? std::abs(1 - sum(sampled)) : 0);
      if (spikes == Spikes::none || strong < ringing * gap) gap = strong;
    }
    for (size_t i = 0; collapses && i < d; ++i) {
      for (FrameMoments* each : {&before, &after}) each->covariance[i * (d + 1)] += square(collapsed * scales[i]);
    }
    // Beyond ten factors e of decay, it is the rate of decay that must settle.
    gap += std::abs(std::log(after.mass / before.mass)) / std::max(1.0, -std::log(after.mass) / 10);
    const double moved = is_wider ? moment_change(before, after, moments)
                                  : moment_change(before, after, std::min<size_t>(moments, 2)) / (has_shape ? 2 : 1);
    worst = std::max({worst, gap, std::min(moved, 2.0)});
  }
  return worst;
}

}  // namespace sgdcast
