#include "grid/cooling.hpp"

#include "grid/line.hpp"
#include "grid/retimed.hpp"
#include "grid/wells.hpp"

namespace sgdcast {
namespace {

constexpr int steps = 100;

double time_of(double step, double end) { return end * std::pow(step / steps, 3); }

std::vector<Well> wells_of(const DriftDiffusion& model, const Box& box, View times) {
  if (!model.depends_on_time() || times.empty()) return {};
  return find_wells(Retimed(model, times.back() / 2, Retimed::Clock::stands), box, box);
}

// At each time, the deviation of the linearised law along an axis, which may freeze long before the noise ends. It is
// inf until the well has drawn mass in.
Vector widths_at(const DriftDiffusion& model, const Well& well, size_t axis, View times) {
  const double centre = well.centre[axis];
  const double reach = well.widths[axis] / 2;
  const auto time = [&](double step) { return time_of(step, times.back()); };
  double variance = 0;
  double folds = 0;
  Vector widths;
  for (int k = 0; k < steps && reach < inf; ++k) {
    const auto [drift, diffusion] =
        Line{model, axis, well.centre, time(k + 0.5)}.at(Vector{centre - reach, centre, centre + reach});
    const double length = time(k + 1) - time(k);
    const double load = std::max(0.0, (drift[0] - drift[2]) / reach * length);
    const double kept = load > 0 ? -std::expm1(-load) / load : 1;
    variance = variance * std::exp(-load) + 2 * diffusion[1] * length * kept;
    folds += load / 2;
    const bool holds_mass = folds > 1 && variance > 0 && std::abs(drift[1]) <= drift[0] - drift[2];
    widths.resize(std::ranges::upper_bound(times, time(k + 1)) - times.begin(), holds_mass ? std::sqrt(variance) : inf);
  }
  widths.resize(times.size(), inf);
  return widths;
}

}  // namespace

std::vector<Spot> cooled_wells(const DriftDiffusion& model, const Box& box, View times) {
  std::vector<Spot> spots;
  for (const Well& well : wells_of(model, box, times)) {
    Spot& spot = spots.emplace_back(Spot{well.centre});
    for (size_t i = 0; i < box.size(); ++i) spot.widths.push_back(std::ranges::min(widths_at(model, well, i, times)));
  }
  return spots;
}

Vector cooling_times(const DriftDiffusion& model, const Box& box, double end) {
  constexpr double shrinking = 2.5;
  constexpr double worth_a_lap = 1.3;
  Vector times;
  for (int k = 1; k <= steps; ++k) times.push_back(time_of(k, end));
  Vector least(times.size(), inf);
  for (const Well& well : wells_of(model, box, times)) {
    for (size_t i = 0; i < box.size(); ++i)
      std::ranges::transform(least, widths_at(model, well, i, times), least.begin(), std::ranges::min);
  }
  Vector cuts;
  double widest = 0;
  for (size_t k = 0; k < times.size(); ++k) {
    if (least[k] < inf) widest = std::max(widest, least[k]);
    if (shrinking * least[k] >= widest || worth_a_lap * std::ranges::min(View(least).subspan(k)) > least[k]) continue;
    cuts.push_back(times[k]);
    widest = least[k];
  }
  return cuts;
}

}  // namespace sgdcast
