#include "grid/tips.hpp"

#include "grid/sampling.hpp"

namespace sgdcast {
namespace {

constexpr double far = 24;  // In widths.

// Lengths here are shares of the box.
double thinness(const Spot& spot, const Box& box) {
  double least = inf;
  for (size_t i = 0; i < box.size(); ++i) least = std::min(least, spot.widths[i] / (box[i][1] - box[i][0]));
  return least;
}

bool is_on_ridge(const Spot& spot, const std::vector<Spot>& spots, const Box& box) {
  const double width = thinness(spot, box);
  return std::ranges::any_of(spots, [&](const Spot& other) {
    double distance = 0;
    for (size_t i = 0; i < box.size(); ++i)
      distance += std::abs(other.centre[i] - spot.centre[i]) / (box[i][1] - box[i][0]);
    return thinness(other, box) <= 2 * width && distance > std::min(far * width, 0.25);
  });
}

// Even on a circle or a sphere.
Vector ring_about(View centre, double radius, const Box& box) {
  const bool is_plane = box.size() == 2;
  Matrix points(box.size(), is_plane ? 24 : 96);
  for (size_t k = 0; k < points.columns; ++k) {
    const double height = is_plane ? 0 : (2.0 * k + 1) / points.columns - 1;
    const double angle = 2 * pi * k * (is_plane ? 1.0 / points.columns : std::numbers::phi);
    const double across = std::sqrt(1 - square(height));
    const std::array way{across * std::cos(angle), across * std::sin(angle), height};
    for (size_t i = 0; i < box.size(); ++i) points(i, k) = centre[i] + radius * (box[i][1] - box[i][0]) * way[i];
  }
  return points.values;
}

// An island stands out from all on a ring about it, and no more so from a wider ring, as the point of a cone would.
bool is_island(const Spot& spot, const DriftDiffusion& model, const Box& box, double time) {
  constexpr double slack = 0.25;  // Of the range on a ring, whose points miss its extremes.
  constexpr double rounding = 1e-9;
  const double radius = std::min(far * thinness(spot, box), 0.5);
  const Matrix own = values_at(model, spot.centre, time);
  const Matrix inner = values_at(model, ring_about(spot.centre, radius / 4, box), time);
  const Matrix outer = values_at(model, ring_about(spot.centre, radius, box), time);
  for (size_t c = 0; c < 2 * box.size(); ++c) {
    const auto height = [&](const Matrix& ring, double margin) {
      const auto [low, high] = std::ranges::minmax(ring.row(c));
      return std::max(own(c, 0) - high, low - own(c, 0)) - margin * (high - low);
    };
    if (height(inner, slack) > std::max(height(outer, 0) / 2, rounding * std::abs(own(c, 0)))) return true;
  }
  return false;
}

}  // namespace

std::vector<Spot> without_tips(const std::vector<Spot>& spots, const DriftDiffusion& model, const Box& box,
                               double time) {
  std::vector<Spot> kept;
  std::ranges::copy_if(spots, std::back_inserter(kept), [&](const Spot& spot) {
    return box.size() == 1 || is_on_ridge(spot, spots, box) || is_island(spot, model, box, time);
  });
  return kept;
}

}  // namespace sgdcast
