#include "diffusion/time_scales.hpp"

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

double outside_rate(const Lineariser& at, double end, View start, double distance) {
  Vector size(2);
  Vector slope(2);
  for (int k = 0; k < 200; ++k) {
    const Linearisation now = at(end * (k + 0.382) / 200, start);
    const Linearisation later = at(end * ((k + 0.382) / 200 + 1e-8), start);
    size = {std::max(size[0], max_abs(now.drift)), std::max(size[1], max_abs(now.noise.values))};
    slope = {std::max(slope[0], distance_l1(now.drift, later.drift)),
             std::max(slope[1], distance_l1(now.noise.values, later.noise.values))};
  }
  double rate = 0;
  for (size_t k = 0; k < 2; ++k)
    rate = slope[k] > 0 && size[k] < inf ? std::max(rate, 0.1 * slope[k] / (1e-8 * end * size[k])) : rate;
  return distance == inf ? rate : std::max(rate, 2 * (size[0] / distance + size[1] / square(distance)));
}

}  // namespace sgdcast
