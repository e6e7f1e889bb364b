#include "diffusion/time_scales.hpp"

#include "grid/features.hpp"

namespace sgdcast {

LocalRates local_rates(const Lineariser& at, double time, const Vector& start, const GridOptions& grid) {
  const size_t d = start.size();
  std::vector<Vector> places{start};
  const auto minimum = gaussian_equilibrium([&](double, View state) { return at(time, state); }, start, {});
  if (minimum) places.push_back(minimum->mean);
  double fastest = 0;
  double slowest = 0;
  for (const Vector& place : places) {
    const Linearisation local = at(time, place);
    if (!all_finite(local.jacobian.values)) continue;
    slowest = inf;
    for (const std::complex<double> value : eigenvalues(local.jacobian)) {
      fastest = std::max(fastest, std::abs(value));
      slowest = std::min(slowest, std::abs(value.real()));
    }
    for (size_t i = 0; i < d && !grid.walls.empty(); ++i) {
      const double width = grid.bounds[i][1] - grid.bounds[i][0];
      fastest = std::max(fastest, 10 * (local.noise(i, i) / square(width) + std::abs(local.drift[i]) / width));
      slowest = std::max(slowest, 2 * local.noise(i, i) / square(width));
    }
  }
  return {fastest, slowest};
}

double outside_rate(const DriftDiffusion& model, double end, View start, double distance) {
  constexpr int moments = 200;
  Box place;
  for (const double x : start) place.push_back({x, x});
  std::array<double, 2> size{};
  std::array<double, 2> slope{};
  // Jumps and pulses have breakpoints of their own, so it is enough to look at a few moments.
  for (int k = 0; k < (model.depends_on_time() ? moments : 1); ++k) {
    const double time = end * (k + std::numbers::phi - 1) / moments;
    const double brief = 1e-8 * end;
    const Enclosure now = model.enclose(place, time, time + brief);
    for (const size_t part : {0, 1}) {
      for (const Extremes& each : part == 0 ? now.drift : now.diffusion) {
        size[part] = std::max({size[part], -each.low, each.high});
        if (each.change > 0) slope[part] = std::max(slope[part], each.change / brief);
      }
    }
  }
  double rate = distance == inf ? 0 : 2 * size[0] / distance + 4 * size[1] / square(distance);
  for (const size_t part : {0, 1}) {
    if (slope[part] > 0 && slope[part] < inf) rate = std::max(rate, 0.1 * slope[part] / size[part]);
  }
  return rate;
}

double resolving_step(const DriftDiffusion& model, const Box& box, double end) {
  constexpr double noticeable = 0.03;
  const size_t d = model.dimension();
  double step = inf;
  if (d > max_grid_dimension) return step;
  for (const Spot& spot : narrow_features(model, box, end, noticeable)) {
    Box about;
    for (size_t i = 0; i < d; ++i) {
      const double reach = spot.widths[i] < inf ? spot.widths[i] : 0;
      about.push_back({spot.centre[i] - reach, spot.centre[i] + reach});
    }
    const Enclosure there = model.enclose(about, 0, end);
    for (size_t i = 0; i < d; ++i) {
      const double speed = std::max(-there.drift[i].low, there.drift[i].high);
      const double rate = speed / spot.widths[i] + 2 * there.diffusion[i * (d + 1)].high / square(spot.widths[i]);
      if (rate > 0 && rate < inf) step = std::min(step, 1 / rate);
    }
  }
  return step;
}

}  // namespace sgdcast
