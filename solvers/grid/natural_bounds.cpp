#include "grid/natural_bounds.hpp"

#include <optional>

#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

// The drift and the diffusion along one axis, on a line through a point.
struct Line {
  const DriftDiffusion& model;
  size_t axis;
  Vector through;
  double time;

  std::pair<Vector, Vector> at(View places) const {
    const size_t d = through.size();
    Matrix points(d, places.size());
    for (size_t i = 0; i < d; ++i) std::ranges::fill(points.row(i), through[i]);
    std::ranges::copy(places, points.row(axis).begin());
    Matrix drift(d, places.size());
    Matrix diffusion(d * d, places.size());
    model.coefficients(time, points.values, drift.values, diffusion.values);
    const View along = diffusion.row(axis * (d + 1));
    return {{drift.row(axis).begin(), drift.row(axis).end()}, {along.begin(), along.end()}};
  }
};

// The last place before the diffusion first turns negative or undefined, or else its first dip. Each round zooms in.
std::optional<double> first_gap(const Line& line, double from, double to) {
  for (int round = 0; round < 9; ++round) {
    const size_t count = round == 0 ? 48 : 24;
    Vector places(count + 1);
    for (size_t k = 0; k <= count; ++k) places[k] = from + (to - from) * k / count;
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

bool is_closed(const Line& line, double inside, double edge) {
  const auto [drift, diffusion] = line.at(Vector{inside, edge});
  const double distance = edge - inside;
  if (!(diffusion[0] >= 0)) return true;  // The line lies beyond the bound of another axis.
  return diffusion[1] <= 1e-6 * diffusion[0] &&
         drift[1] * distance <= 1e-6 * (std::abs(drift[0] * distance) + diffusion[0]);
}

}  // namespace

void keep_within_natural_bounds(Grid& grid, const DriftDiffusion& model, const DensityProblem& problem) {
  const size_t d = grid.dimension();
  const double end = problem.times.empty() ? 0 : problem.times.back();
  for (size_t k = 0; k < 2 * d; ++k) {
    const size_t side = k % 2;
    Axis& axis = grid.axes[k / 2];
    const double start = problem.start[k / 2];
    if (!(start > axis.edge(0) && start < axis.edge(1))) continue;
    Line line{model, k / 2, problem.start, end / 2};
    const double reach = (side == 0 ? -2 : 2) * (axis.edge(1) - axis.edge(0));
    const std::optional<double> edge = first_gap(line, start, start + reach);
    if (!edge || *edge == start || !(line.at(Vector{start}).second[0] > 0)) continue;
    const double spread = problem.covariance.empty() ? 0 : std::sqrt(problem.covariance[k / 2 * (d + 1)]);
    bool holds = std::abs(*edge - start) > 4 * spread;
    for (int probe = 0; probe < 12 && holds; ++probe) {  // At other times, and across the other axes.
      holds = is_closed(line, start, *edge);
      line.time = end * std::fmod(0.618 * (probe + 1), 1);
      for (size_t i = 0; i < d; ++i) {
        line.through[i] = grid.axes[i].at(std::fmod((0.755 - 0.185 * i) * (probe + 1), 1) * (grid.axes[i].cells - 1));
      }
    }
    if (!holds) continue;
    (side == 0 ? axis.low : axis.high) = axis.to_coordinate(*edge);
    axis.is_final[side] = true;
  }
}

}  // namespace sgdcast
