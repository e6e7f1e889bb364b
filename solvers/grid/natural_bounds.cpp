#include "grid/natural_bounds.hpp"

#include <optional>

#include "grid/line.hpp"
#include "grid/sampling.hpp"

namespace sgdcast {
namespace {

constexpr double slight_tail = 2.5;  // Deviations of the start, beyond which it may be cut off.
constexpr double vanishing = 1e-6;   // Of a coefficient on the bound, beside its size within.
constexpr double near = 1e-5;        // Of the way to a bound: there its power laws are read.

// The last place before the diffusion first turns negative or undefined, or else its first dip. The first round looks
// most closely near the start, since a heavy tail makes the way long, and each later one zooms in.
std::optional<double> first_gap(const Line& line, double from, double to) {
  for (int round = 0; round < 9; ++round) {
    const size_t count = round == 0 ? 96 : 24;
    Vector places(count + 1);
    for (size_t k = 0; k <= count; ++k) places[k] = from + (to - from) * std::pow(1.0 * k / count, round == 0 ? 2 : 1);
    const Vector diffusion = line.at(places).second;
    size_t k = 1;
    const auto dips = [&] { return k < count && diffusion[k] < diffusion[k - 1] && diffusion[k] <= diffusion[k + 1]; };
    while (k <= count && diffusion[k] > 0 && !dips()) ++k;
    if (k > count) return round == 0 ? std::nullopt : std::optional(from);
    from = places[k - 1];
    to = places[diffusion[k] > 0 ? k + 1 : k];
  }
  return from;
}

bool is_bounded(Extremes values) { return std::isfinite(values.high - values.low); }

// The last place before the drift is first unbounded.
std::optional<double> first_pole(const Line& line, double from, double to) {
  Box box;
  for (const double x : line.through) box.push_back({x, x});
  const double end = to;
  for (int halving = 0; halving < 100; ++halving) {
    const double middle = (from + to) / 2;
    box[line.axis] = {std::min(from, middle), std::max(from, middle)};
    (is_bounded(line.model.enclose(box, line.time, line.time).drift[line.axis]) ? from : to) = middle;
  }
  return to == end ? std::nullopt : std::optional(from);
}

// By Feller's test, paths never reach a pole that repels them with diffusion / distance or more.
bool repels(const Line& line, double inside, double edge) {
  const double gap = near * (inside - edge);
  const auto [drift, diffusion] = line.at(Vector{edge + gap, edge + 2 * gap});
  return drift[0] * gap > 0.999 * diffusion[0] && drift[0] / drift[1] > 1.99;
}

bool is_closed(const Line& line, double inside, double edge) {
  if (repels(line, inside, edge)) return true;
  const auto [drift, diffusion] = line.at(Vector{inside, edge});
  const double distance = edge - inside;
  if (!(diffusion[0] >= 0)) return true;  // The line lies beyond the bound of another axis.
  return diffusion[1] <= vanishing * diffusion[0] &&
         drift[1] * distance <= vanishing * (std::abs(drift[0] * distance) + diffusion[0]);
}

bool is_closed_throughout(Line line, const Grid& grid, double inside, double edge) {
  const double end = 2 * line.time;
  for (size_t probe = 1; probe <= 12; ++probe) {  // At other times, and across the other axes.
    if (!is_closed(line, inside, edge)) return false;
    line.time = end * scattered(probe, 3);
    for (size_t i = 0; i < grid.dimension(); ++i)
      line.through[i] = grid.axes[i].at(scattered(probe, i) * (grid.axes[i].cells - 1));
  }
  return true;
}

NaturalBound classified(const Line& line, size_t side, double inside, double edge) {
  const double gap = near * (inside - edge);
  const auto [drift, diffusion] = line.at(Vector{edge + gap, edge + 2 * gap});
  const bool drift_vanishes = std::abs(drift[0]) <= 0.8 * std::abs(drift[1]);
  return {line.axis,
          side,
          std::abs(edge) < 1e-4 * std::abs(gap) ? 0 : edge,
          diffusion[1] > 3.5 * diffusion[0],
          drift_vanishes && drift[0] * gap < 0.999 * diffusion[0],
          1 + drift[0] * gap / diffusion[0] - std::log2(diffusion[1] / diffusion[0])};
}

}  // namespace

std::vector<NaturalBound> natural_bounds(const Grid& grid, const DriftDiffusion& model, const DensityProblem& problem) {
  std::vector<NaturalBound> bounds;
  Box around = grid.box();
  for (auto& [low, high] : around) std::tie(low, high) = std::pair(4 * low - 3 * high, 4 * high - 3 * low);
  const double time = problem.times.empty() ? 0 : problem.times.back() / 2;
  const Enclosure all = model.enclose(around, time, time);
  for (size_t i = 0; i < grid.dimension(); ++i) {
    const double width = grid.axes[i].length();
    const double start = problem.start[i];
    if (!(start >= grid.axes[i].edge(0) - width && start <= grid.axes[i].edge(1) + width)) continue;
    const Extremes noise = all.diffusion[i * (grid.dimension() + 1)];
    const bool is_even = !all.is_sampled && noise.low > 0 && noise.low == noise.high;
    if (is_even && is_bounded(all.drift[i])) continue;
    const Line line{model, i, problem.start, time};
    const auto [drift, diffusion] = line.at(Vector{start});
    // A start on the bound itself is carried off it by the drift.
    const double inside = diffusion[0] == 0 && drift[0] != 0 ? start + std::copysign(0.01 * width, drift[0]) : start;
    if (!(line.at(Vector{inside}).second[0] > 0)) continue;
    const double spread = problem.covariance.empty() ? 0 : std::sqrt(problem.covariance[i * (grid.dimension() + 1)]);
    for (size_t side = 0; side < 2; ++side) {
      const auto is_bound = [&](std::optional<double> edge) {
        return edge && *edge != inside && std::abs(*edge - start) >= slight_tail * spread &&
               is_closed_throughout(line, grid, inside, *edge);
      };
      const double far = inside + (side == 0 ? -2 : 2) * width;
      std::optional<double> edge = is_bounded(all.drift[i]) ? std::nullopt : first_pole(line, inside, far);
      const std::optional<double> gap = first_gap(line, inside, is_bound(edge) ? *edge : far);
      if (is_bound(gap)) edge = gap;
      if (is_bound(edge)) bounds.push_back(classified(line, side, inside, *edge));
    }
  }
  return bounds;
}

// A hair beyond, so that a start or a target on the bound is on the grid.
void end_at(Grid& grid, const NaturalBound& bound) {
  Axis& axis = grid.axes[bound.axis];
  const double hair = 1e-9 * axis.length();
  axis.set_edge(bound.side, bound.place + (bound.side == 0 ? -hair : hair));
  axis.is_final[bound.side] = true;
}

bool is_singular(const NaturalBound& bound) { return bound.power < 2; }

void crowd_towards(Grid& grid, const NaturalBound& bound, double share) {
  constexpr double digits = 1e-10;  // Nearer than this share of its place, the distance has too few.
  Axis& axis = grid.axes[bound.axis];
  const double gap = std::max(share * axis.length(), digits * std::abs(bound.place));
  axis.set_edge(bound.side, bound.place + (bound.side == 0 ? gap : -gap));
  axis.focus(bound.place, gap / 1000, grid.dimension() == 1 ? 2 : 1);
  axis.is_final[bound.side] = axis.holds_tail[bound.side] = true;
}

}  // namespace sgdcast
