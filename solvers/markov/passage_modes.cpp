#include "markov/passage_modes.hpp"

#include "linear/rational_arnoldi.hpp"
#include "markov/lattice_solver.hpp"

namespace sgdcast {
namespace {

using enum PassageFuture::Probe;

struct Change {
  double size = inf;  ///< In the units of the tolerance.
  double time = 0;    ///< At which it is largest.
};

// The times that matter, from the mean one.
PassageModes with_times(Exponentials left, double total, double mean, double first_output, double tolerance) {
  constexpr double little = 0.003;
  constexpr double widest = 1e9;
  PassageModes modes{std::move(left), std::min(mean / 2, first_output), mean};
  while (modes.left.at(modes.from).value < (1 - little) * total && modes.from > mean / widest) modes.from /= 1.5;
  while (modes.left.at(modes.until).value > tolerance * total / 10 && modes.until < mean * widest) modes.until *= 1.05;
  return modes;
}

// In the tail it is nearly relative, so that a logarithmic plot is right too.
Change change_between(const Exponentials& before, const PassageModes& modes) {
  constexpr double growth = 1.1;
  Vector times;
  double peak = 0;
  for (double time = modes.from; time < modes.until; time *= growth) {
    times.push_back(time);
    peak = std::max(peak, -modes.left.at(time).slope);
  }
  Change worst{0};
  for (const double time : times) {
    const auto [value, slope] = modes.left.at(time);
    const auto [old_value, old_slope] = before.at(time);
    const double size = or_inf(
        std::max(std::abs(value - old_value) / std::clamp(30 * value, 0.01, 1.0), std::abs(slope - old_slope) / peak));
    if (size > worst.size) worst = {size, time};
  }
  return worst;
}

// In the norm that weighs each node by the time spent there, the chain is all but symmetric, and an error counts for as
// much as paths see of it. The density of a rare escape then loses half as many digits.
Vector scales_of(const PassageFuture& future) {
  constexpr double slight = 1e-3;  // Of the time spent next to the target.
  const double least = slight / sum_abs(future.chain.arrive);
  Vector scales = future.visits;
  for (double& each : scales) each = std::sqrt(std::abs(each) + least);
  return scales;
}

// The flow into the target, and its first two integrals over time, which the backward equation has given.
RationalArnoldi first_space(const PassageFuture& future, View scales, View probe) {
  const auto moving = [&](PassageFuture::Probe row) {
    Vector values(scales.size());
    for (size_t k = 0; k < values.size(); ++k)
      values[k] = future.chain.starts[k] < future.chain.starts[k + 1] ? scales[k] * future.probes(row, k) : 0;
    return values;
  };
  const double length = norm(moving(arriving));
  RationalArnoldi space(moving(arriving), probe);
  Vector first = moving(hit);
  Vector second = moving(delay);
  scale(first, 1 / length);
  scale(second, 1 / length);
  const View parts = space.extend(0, first);
  add_scaled(second, -parts[0], first);
  scale(second, 1 / parts[1]);
  space.extend(0, std::move(second));
  return space;
}

// The mass that is left, from the density. A rate that is too slow to have digits follows from the total.
Exponentials integral_of(Exponentials density, double total) {
  constexpr double digitless = 1e-9;
  if (density.rates.empty()) return density;
  const auto [slowest, fastest] = std::ranges::minmax_element(density.rates, {}, [](Complex z) { return std::abs(z); });
  const size_t last = slowest - density.rates.begin();
  for (size_t k = 0; k < density.rates.size(); ++k)
    total += k == last ? 0 : (density.weights[k] / density.rates[k]).real();
  if (std::abs(*slowest) < digitless * std::abs(*fastest)) *slowest = -std::abs(density.weights[last] / total);
  for (size_t k = 0; k < density.rates.size(); ++k) density.weights[k] /= -density.rates[k];
  return density;
}

}  // namespace

// Each shift serves the time at which the last solves changed the most. The less they change, the less exact the next
// need be.
std::optional<PassageModes> passage_modes(const PassageFuture& future, const Grid& grid, View masses,
                                          double first_output, double tolerance, Effort& effort) {
  constexpr size_t fewest_solves = 8;
  constexpr size_t most_solves = 60;
  constexpr size_t few = 3;
  constexpr double share = 0.03;  // Of the tolerance, for the change over the last few solves.
  constexpr double shift_by_time = 5;
  constexpr double roughest = 1e-3;  // As a residual.
  constexpr double finest = 1e-15;
  constexpr double usual_shift = 30;  // Over the density.
  const JumpChain& chain = future.chain;
  const double total = dot(masses, future.probes.row(hit));
  const double mean = total / future.scales.coming_density;
  if (future.visits.empty() || !all_finite(future.visits) || !(total > 0 && mean < inf)) return std::nullopt;
  const Vector scales = scales_of(future);
  Vector probe(masses.size());
  std::ranges::transform(masses, scales, probe.begin(), std::divides());
  RationalArnoldi space = first_space(future, scales, probe);
  LatticeSolver solver(chain, grid, ChainProduct::Way::backward, effort);
  std::vector<Exponentials> history{integral_of(space.function(), total)};
  for (Change change{1, std::min(mean, first_output)}; space.solves() < most_solves;) {
    const double shift = shift_by_time / change.time;
    Vector next(space.right_side().begin(), space.right_side().end());
    effort.spend(6.0 * space.solves() * next.size());
    solver.set_shift(shift);
    // The early density of a rare escape is a small difference of large terms, the slowest of them too.
    const double rarity = std::min(1.0, usual_shift * total / mean / std::max(shift, shift_by_time / first_output));
    const double residual = std::sqrt(rarity) * std::min(roughest, share * tolerance / 3 / std::min(1.0, change.size));
    if (residual < finest || !solver.solve(next, residual, scales)) break;
    space.extend(shift, std::move(next));
    history.push_back(integral_of(space.function(), total));
    PassageModes modes = with_times(history.back(), total, mean, first_output, tolerance);
    change = change_between(history[history.size() - std::min(history.size(), few + 1)], modes);
    const bool is_whole = std::abs(modes.left.at(0).value - total) < share * tolerance;
    // The first solves serve the target's edge, which outweighs the rest by as much as the escape is rare. They change
    // nothing that the start sees.
    const bool has_enough = space.solves() >= fewest_solves - std::log(rarity) / 2;
    if (change.size < share * tolerance && has_enough && is_whole) return modes;
  }
  return std::nullopt;
}

}  // namespace sgdcast
