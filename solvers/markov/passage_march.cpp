// The part of PassageTracker that follows one chain in continuous time.
#include "linear/chebyshev.hpp"
#include "markov/chain_product.hpp"
#include "markov/passage.hpp"
#include "markov/passage_modes.hpp"
#include "markov/passage_steps.hpp"

namespace sgdcast {
namespace {

using enum PassageFuture::Probe;

constexpr double tiny = 1e-300;  // Keeps a quotient finite.
constexpr double whole_span = 1 - 1e-12;
constexpr double shortest_share = 1e-4;  // Of the time so far, for a step.

double time_of_jump(const JumpChain& chain, View masses) { return 1 / (std::abs(dot(masses, chain.outflow)) + tiny); }

}  // namespace

// One chain's stretch of time.
struct PassageTracker::Stint {
  const PassageFuture& future;
  Vector& masses;
  double until;
  double began;  ///< What is sharp in time dates from then.

  Sample sample(double time, View reading) const { return {time, future.floor + reading[hit], reading[arriving]}; }
};

void PassageTracker::march(const PassageFuture& future, Vector& masses, double until) {
  const Stint stint{future, masses, until, until < inf ? 0 : now_.time};
  now_.density = dot(masses, future.chain.arrive);
  if (integrator_ != TimeIntegrator::automatic && !take_steps(stint, std::min(until, times_.back()), integrator_))
    return;
  if (take_modes(stint) && take_series(stint)) take_steps(stint, until, TimeIntegrator::automatic);
}

// How far interpolation across a pair of steps is from finding its midpoint.
double PassageTracker::misfit(const PassageFuture& future, const Sample& middle, const Sample& end, double h) const {
  if (!std::isfinite(end.survival)) throw SolverError("the survival overflowed on this grid; give more `cells`");
  const Sample guess = between(now_, end, middle.time);
  const double peak = std::max(
      {law_.peak, end.density, std::min(0.01 * (1 - future.floor) / end.time, future.scales.coming_density), tiny});
  const double gap = std::abs(guess.survival - middle.survival);
  const double slope_gap = now_.survival - end.survival > smallest_drop ? gap / h : 0;
  return std::max(gap, std::max(std::abs(guess.density - middle.density), slope_gap) / peak);
}

// The tally is by Simpson's rule, scaled to the fall of the survival where that shows.
bool PassageTracker::record_pair(const Stint& stint, const std::array<View, 3>& readings, const Sample& middle,
                                 const Sample& end) {
  if (stint.until < inf && targets_ > 0) {
    std::array<Vector, 3> parts;
    double total = 0;
    for (size_t k = 0; k < parts.size(); ++k) {
      append(parts[k], readings[k].subspan(arriving + 1));
      scale(parts[k], (k == 1 ? 4 : 1) * (end.time - now_.time) / 6);
      total += sum(parts[k]);
    }
    const double drop = now_.survival - end.survival;
    for (size_t k = 0; k < parts.size(); ++k) {
      if (drop > smallest_drop && total > 0) scale(parts[k], drop / total);
      tally_.add(std::lerp(now_.time, end.time, k / 2.0), parts[k]);
    }
  }
  reach(middle);
  reach(end);
  return stint.until < inf || (wants_more(stint.future.floor) && !ends_exponentially(stint.future, readings[2]));
}

bool PassageTracker::take_modes(const Stint& stint) {
  constexpr double growth = 1.01;  // Of the time, from one reading to the next.
  if (discrete_ || stint.until < inf) return true;
  const double from = now_.time;
  const double first = law_.survival.size() < times_.size() ? times_[law_.survival.size()] - from : inf;
  const std::optional<PassageModes> modes =
      passage_modes(stint.future, grid_, stint.masses, first, tolerance_, effort_);
  if (!modes) return true;
  for (double time = modes->from; time < modes->until; time *= growth) {
    const auto [left, slope] = modes->left.at(time);
    reach({from + time, stint.future.floor + left, -slope});
  }
  const auto [left, slope] = modes->left.at(now_.time - from);
  end_with(stint.future.floor, left, left > 0 && slope < 0 ? -slope / left : inf);
  return false;
}

// A Chebyshev series costs the root of its length, and its terms give the readings at every time within it. So it takes
// a few long steps, for as long as doubling the time costs less by them than by rational steps.
bool PassageTracker::take_series(const Stint& stint) {
  constexpr double doubling = 8;         // In rational steps.
  constexpr double reading_share = 0.1;  // Of the tolerance, for interpolation between the readings.
  const auto& [future, masses, until, began] = stint;
  const double left = dot(masses, future.probes.row(hit));
  // Its error may lie anywhere, even in the few masses from which the density is taken.
  const double tolerance =
      tolerance_ / 300 * std::min(left, future.scales.coming_density / (max_abs(future.chain.arrive) + tiny));
  if (discrete_ || grid_.dimension() == 1 || !(tolerance > 1e-13)) return true;
  const double radius = future.chain.radius();
  const double budget = doubling * future.scales.rational_cost;
  const double affordable = square(std::max(budget / ChainProduct::cost(future.chain) - 8, 0.0) / 5) / radius;
  const double jump = time_of_jump(future.chain, masses);
  // The first should see the law to its tail: it is twice the mean, or if less the time to diffuse across the grid.
  const double first =
      until < inf ? inf : std::min(2 * left / future.scales.coming_density, jump * square(grid_.longest()));
  ChebyshevExponential series(ChainProduct(future.chain, effort_), radius, {});
  double h = std::max(jump, (now_.time - began) / 16);
  for (double done = 0; now_.time < until && done + jump < affordable;) {
    const double from = now_.time;
    const double before = effort_.spent();
    const ChebyshevExponential::Trace trace =
        series.trace(masses, std::min({std::max(first, 2 * done), affordable, until - from}), tolerance, future.probes);
    const double to = trace.length < (until - from) * whole_span ? from + trace.length : until;
    Vector reading = trace.at(0);
    for (double read = 0; read < trace.length;) {
      const double next = read + 2 * h < trace.length * whole_span ? read + 2 * h : trace.length;
      const double half = (next - read) / 2;
      const Vector halfway = trace.at(read + half);
      Vector last = trace.at(next);
      const Sample middle = stint.sample(from + read + half, halfway);
      const Sample end = stint.sample(next < trace.length ? from + next : to, last);
      const double miss = misfit(future, middle, end, half) / (reading_share * tolerance_);
      if (miss > 1 && half > std::max(jump / 128, shortest_share * now_.time)) {
        h = half / 2;
        continue;
      }
      if (!record_pair(stint, {reading, halfway, last}, middle, end)) return false;
      reading = std::move(last);
      read = next;
      if (miss < 1.0 / 8 && 4 * h <= done + read) h *= 2;
    }
    done += trace.length;
    // Under a strong drift its steps are short.
    if ((effort_.spent() - before) * done / trace.length > budget) break;
  }
  return true;
}

// Steps come in pairs. A pair stands if it has no misfit, and the step doubles if one long step agrees with the pair.
bool PassageTracker::take_steps(const Stint& stint, double until, TimeIntegrator integrator) {
  if (now_.time >= until) return true;
  const PassageFuture& future = stint.future;
  Vector& masses = stint.masses;
  PassageSteps steps(future.chain, grid_, tolerance_, integrator, effort_);
  const double span = (until < inf ? until : now_.time + 1 / tiny) - now_.time;
  double h = discrete_
                 ? now_.time / 64
                 : std::min(std::max(2 * time_of_jump(future.chain, masses), (now_.time - stint.began) / 16), span / 2);
  if (until < inf) h = span / std::exp2(std::ceil(std::log2(span / h)));
  const double shortest = h / 256;
  const double traced = stint.until < inf ? 0 : now_.time - stint.began;
  Vector reading = multiply(future.probes, masses);
  for (double done = 0; done < span * whole_span;) {
    const Vector halfway = steps.stepped(masses, h);
    Vector next = steps.stepped(halfway, h);
    const Vector second = multiply(future.probes, halfway);
    Vector last = multiply(future.probes, next);
    const Sample middle = stint.sample(now_.time + h, second);
    const Sample end = stint.sample(done + 2 * h >= span * whole_span ? until : now_.time + 2 * h, last);
    const double miss = misfit(future, middle, end, h);
    if (miss > tolerance_ && h > std::max(shortest, shortest_share * now_.time)) {
      h /= 2;
      continue;
    }
    if (!record_pair(stint, {reading, second, last}, middle, end)) return false;
    done += 2 * h;
    const bool aligned = until == inf || (std::fmod(std::round(done / h), 4) == 0 && done + 4 * h <= span / whole_span);
    if (aligned && miss < tolerance_ / 8 && traced + done >= 4 * h &&
        distance_l1(steps.stepped(masses, 2 * h), next) < tolerance_ / 8)
      h *= 2;
    masses = std::move(next);
    reading = std::move(last);
  }
  return true;
}

}  // namespace sgdcast
