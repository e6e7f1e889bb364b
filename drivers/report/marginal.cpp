#include "report/marginal.hpp"

#include <numeric>

namespace sgdcast::report {
namespace {

// Each point stands for the cell that reaches half way to its neighbours.
Vector cell_widths(View points) {
  Vector widths(points.size(), 1);
  for (size_t i = 0; points.size() > 1 && i < points.size(); ++i) {
    const size_t before = i == 0 ? 0 : i - 1;
    const size_t after = std::min(i + 1, points.size() - 1);
    widths[i] = (points[after] - points[before]) / (after - before);
  }
  return widths;
}

}  // namespace

Names density_axes(const Result& result, const Group& group) {
  const Names keys = sweep_keys(result);
  Names axes = group.at("density").dimensions;
  std::erase_if(axes, [&](const std::string& name) { return coordinate_of(name) == "t" || has(keys, name); });
  return axes;
}

Vector marginal(const Group& group, const Names& axes, const Names& kept, Position at) {
  const Variable& density = group.at("density");
  std::vector<Vector> weights;
  std::vector<size_t> strides(axes.size());
  size_t cells = 1;
  for (const std::string& axis : axes) {
    const size_t size = group.at(axis).size();
    weights.push_back(has(kept, axis) ? Vector(size, 1) : cell_widths(coordinates(group, axis, at)));
    weights.back().resize(size);
    cells *= size;
    at[axis] = 0;
  }
  size_t size = 1;
  for (size_t a = axes.size(); a-- > 0;) {
    if (!has(kept, axes[a])) continue;
    strides[a] = size;
    size *= weights[a].size();
  }
  Vector sums(size);
  const size_t first = offset(group, density, at);
  const size_t length = weights.back().size();
  for (size_t row = 0; row < cells / length; ++row) {
    double weight = 1;
    size_t target = 0;
    for (size_t a = axes.size() - 1, rest = row; a-- > 0; rest /= weights[a].size()) {
      weight *= weights[a][rest % weights[a].size()];
      target += strides[a] * (rest % weights[a].size());
    }
    if (weight == 0) continue;  // Here and below: the padding of a sweep.
    const Vector values = density.read(first + row * length, length);
    for (size_t i = 0; i < length; ++i) {
      if (weights.back()[i] != 0) sums[target + i * strides.back()] += weight * weights.back()[i] * values[i];
    }
  }
  return sums;
}

Extent bulk(View points, View density) {
  Vector mass = cell_widths(points);
  for (size_t i = 0; i < mass.size(); ++i) mass[i] *= std::isfinite(density[i]) ? std::abs(density[i]) : 0;
  std::partial_sum(mass.begin(), mass.end(), mass.begin());
  if (mass.empty() || !(mass.back() > 0) || mass.back() == inf) return {};
  const auto index = [&](double level) -> size_t {
    return std::ranges::lower_bound(mass, level * mass.back()) - mass.begin();
  };
  const auto below = [&](double level) { return points[std::max<size_t>(index(level), 1) - 1]; };
  const auto above = [&](double level) { return points[std::min(index(level) + 1, points.size() - 1)]; };
  const double core = above(0.95) - below(0.05);
  const double low = std::max(below(0.002), below(0.05) - core);
  const double high = std::min(above(0.998), above(0.95) + core);
  const double room = 0.1 * (high - low);
  return {std::max(low - room, points.front()), std::min(high + room, points.back())};
}

}  // namespace sgdcast::report
