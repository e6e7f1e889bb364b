#include "markov/comb.hpp"

#include <bit>
#include <complex>
#include <numeric>

#include "linear/matrix.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {
namespace {

constexpr size_t paths = 256;
constexpr size_t most_updates = 256;
constexpr double most_work = 3e8;
constexpr size_t most_batch = 64;    // The teeth of a larger one are too fine to matter.
constexpr double highest_wave = 50;  // In inverse lengths of a jump.
constexpr double visible = 0.3;      // An amplitude that so few paths never show by chance.
constexpr double fresh = 0.85;       // One that does not tell how it fades.
constexpr double widest_cell = 1.5;  // In radians, for a grid that shows the teeth.

// Updates take turns between two quadratures, so that the spacing of neither's nodes makes teeth.
class Paths {
 public:
  Paths(const UpdateChain& chain, const DensityProblem& problem)
      : batch_(chain.batch()),
        draws_{chain.bulk_draws(800, 46, visible / paths), chain.bulk_draws(3000, 62, visible / paths)},
        states_(paths, chain.dimension()) {
    for (size_t k = 0; k < states_.values.size(); ++k) {
      const size_t i = k % states_.columns;
      const double variance = problem.covariance.empty() ? 0 : problem.covariance[i * (states_.columns + 1)];
      states_.values[k] = problem.start[i] + std::sqrt(variance) * random_.normal();
    }
  }

  double work() const { return paths * draws_[1].weights.size() * draws_[1].cost / 2; }  // For an update.

  // Returns the lengths of the jumps, as roots of mean squares.
  Vector advance(size_t update, double rate) {
    Vector lengths(states_.columns);
    Vector jumps;
    Vector below;
    for (size_t path = 0; path < paths; ++path) {
      const Span state = states_.row(path);
      if (!all_finite(state)) continue;
      const View weights = draws_.at(update % 2).at(rate, state, jumps);
      below.resize(weights.size());
      std::partial_sum(weights.begin(), weights.end(), below.begin());
      Vector step(state.size());
      for (size_t draw = 0; draw < batch_; ++draw) {
        const size_t q = std::lower_bound(below.begin(), below.end() - 1, random_.uniform()) - below.begin();
        for (size_t i = 0; i < state.size(); ++i) step[i] += jumps[i * weights.size() + q] / batch_;
      }
      add_scaled(state, 1, step);
      for (size_t i = 0; i < state.size(); ++i) lengths[i] = std::hypot(lengths[i], step[i] / std::sqrt(paths));
    }
    return lengths;
  }

  Vector along(size_t axis) const {
    Vector places;
    for (size_t path = 0; path < paths; ++path) places.push_back(states_(path, axis));
    return places;
  }

 private:
  size_t batch_;
  std::array<Draws, 2> draws_;
  Matrix states_;
  Random random_{0, 0};
};

struct Peak {
  double wave = 0;
  double amplitude = 0;
  double lowest = 1;  // Before it. While this is high, the paths have hardly parted.
};

// The first at which the characteristic function of the places comes back.
Peak recurrence(View places, double jump, size_t updates) {
  const double step = 0.3 / (jump * std::sqrt(updates));
  std::vector<std::complex<double>> turns;
  for (const double x : places) turns.push_back(std::polar(1.0, step * (x - places[0])));
  std::vector<std::complex<double>> terms(turns.size(), 1.0 / turns.size());
  Peak peak;
  for (size_t k = 1; k * step * jump < highest_wave; ++k) {
    std::ranges::transform(terms, turns, terms.begin(), std::multiplies());
    const double amplitude = std::abs(std::reduce(terms.begin(), terms.end()));
    peak.lowest = std::min(peak.lowest, amplitude);
    if (amplitude < peak.amplitude / 2) break;
    if (amplitude > std::max(peak.amplitude, peak.lowest + visible) && k * step * jump > 2)
      peak = {k * step, amplitude, peak.lowest};
  }
  return peak;
}

}  // namespace

Comb::Comb(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem)
    : has_atoms_(chain.is_discrete()), axes_(chain.dimension()) {
  if (chain.batch() > most_batch) return;
  Paths walkers(chain, problem);
  const double last = std::clamp<double>(most_work / walkers.work(), 2, most_updates);
  std::vector<bool> is_alive(axes_.size(), true);
  for (size_t update = 1; update <= last && std::ranges::count(is_alive, true) > 0; ++update) {
    const Vector jumps = walkers.advance(update, history.rate(update));
    for (size_t i = 0; i < axes_.size() && update > 1 && std::has_single_bit(update); ++i) {
      if (!is_alive[i]) continue;
      const Vector places = walkers.along(i);
      const Peak peak = jumps[i] > 0 && all_finite(places) ? recurrence(places, jumps[i], update) : Peak();
      if (peak.wave == 0 && peak.lowest > visible) continue;
      is_alive[i] = peak.wave > 0;
      if (is_alive[i]) axes_[i] = {peak.wave, jumps[i]};
      if (peak.amplitude < fresh) axes_[i].fading = -std::log(std::max(peak.amplitude, visible)) / update;
    }
  }
}

// Cells that show the teeth still cannot place one that is as narrow as they are, and their masses are then rough.
// Finitely many jumps leave teeth within the teeth, so all the mass at the edge is in doubt.
double Comb::region_error(const Grid& grid, View weights, View masses, double updates) const {
  double total = 0;
  for (size_t i = 0; i < axes_.size() && !grid.is_lattice; ++i) {
    const Axis& axis = grid.axes[i];
    const size_t stride = grid.stride(i);
    const Vector widths = axis.widths();
    for (size_t node = 0; node < masses.size() && axes_[i].wave > 0; ++node) {
      const size_t cell = node / stride % axis.cells;
      if (cell == 0 || cell + 1 == axis.cells) continue;
      const double edge = std::abs(weights[node + stride] - weights[node - stride]) / 2;
      const double radians = axes_[i].wave * widths[cell];
      const double around = (masses[node - stride] + masses[node + stride]) / 2;
      const double doubt =
          radians > widest_cell ? masses[node] * 2 / radians : masses[node] - (has_atoms_ ? 0 : around);
      total += axes_[i].amplitude(updates) * edge * std::abs(doubt);
    }
  }
  return total;
}

double Comb::passage_error(const Grid& grid, const PassageLaw& law, View times) const {
  double worst = 0;
  for (size_t i = 0; i < axes_.size() && !grid.is_lattice && law.peak > 0; ++i) {
    const Teeth& teeth = axes_[i];
    if (teeth.wave * std::ranges::min(grid.axes[i].widths()) <= widest_cell) continue;
    for (size_t k = 0; k < times.size(); ++k)
      worst = std::max(worst, teeth.amplitude(times[k]) * law.density[k] / law.peak * 2 / (teeth.wave * teeth.jump));
  }
  return worst;
}

}  // namespace sgdcast
