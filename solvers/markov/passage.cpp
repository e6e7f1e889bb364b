#include "markov/passage.hpp"

#include <utility>

#include "core/scalar_search.hpp"
#include "linear/krylov_powers.hpp"
#include "markov/lattice_solver.hpp"

namespace sgdcast {
namespace {

using enum PassageFuture::Probe;

// A discrete chain that is still going after this many steps is slow, and is followed in continuous time.
constexpr double longest_stepping = 20'000;
constexpr double dear_node = 400;     // In the cost of one update. Arnoldi's vectors then cost far less than the jumps.
constexpr double usual_error = 1e-9;  // Of the masses within them, unless the escape is rare.
constexpr double clear_gap = 1e-9;    // Between a quantile's level and the probability of ever arriving.

}  // namespace

PassageTracker::PassageTracker(const Grid& grid, View times, const Splitting& splitting, double tolerance,
                               bool discrete, View arrived, Effort& effort)
    : grid_(grid),
      times_(times),
      targets_(splitting.targets.size()),
      has_fields_(splitting.fields),
      tally_(targets_),
      tolerance_(tolerance),
      discrete_(discrete),
      effort_(effort),
      now_{0, 1 - sum(arrived), discrete ? sum(arrived) : 0} {
  tally_.add(0, arrived);
  reach(now_);
}

// Cubic Hermite interpolation of the survival, whose slope is minus the density.
PassageTracker::Sample PassageTracker::between(const Sample& a, const Sample& b, double time) {
  if (time >= b.time) return b;
  const double h = b.time - a.time;
  const double u = (time - a.time) / h;
  const double drop = a.survival - b.survival;
  const double mean_density = drop > smallest_drop ? drop / h : (a.density + b.density) / 2;
  return {time, a.survival - drop * u * u * (3 - 2 * u) - h * u * (1 - u) * ((1 - u) * a.density - u * b.density),
          6 * u * (1 - u) * mean_density + (1 - u) * (1 - 3 * u) * a.density + u * (3 * u - 2) * b.density};
}

void PassageTracker::reach(const Sample& next) {
  while (law_.survival.size() < times_.size() && times_[law_.survival.size()] <= next.time) {
    const Sample sample = between(now_, next, times_[law_.survival.size()]);
    law_.survival.push_back(std::clamp(sample.survival, 0.0, 1.0));
    law_.density.push_back(std::max(sample.density, 0.0));
  }
  const double h = next.time - now_.time;
  for (size_t k = 0; k < quantile_levels.size(); ++k) {
    const double level = 1 - quantile_levels[k];
    if (law_.quantiles[k] < inf || next.survival > level + 1e-13) continue;
    const bool inside = h > (discrete_ ? 1 : 0) && now_.survival > level && next.survival < level;
    law_.quantiles[k] =
        inside ? find_root([&](double t) { return between(now_, next, t).survival - level; }, now_.time, next.time, 40)
               : next.time;
    if (discrete_) law_.quantiles[k] = std::ceil(law_.quantiles[k]);
  }
  // Euler and Maclaurin's sum is exact for one update.
  elapsed_ += h * (now_.survival + next.survival) / 2 +
              (h * h - (discrete_ && h > 0 ? 1 : 0)) * (next.density - now_.density) / 12 +
              (discrete_ ? (now_.survival - next.survival) / 2 : 0);
  law_.peak = std::max(law_.peak, next.density);
  now_ = next;
  if (next.time > (marks_.empty() ? 0 : 1.1 * marks_.back().time)) marks_.push_back(next);
}

void PassageTracker::record_step(View arrived) {
  tally_.add(now_.time + 1, arrived);
  reach({now_.time + 1, now_.survival - sum(arrived), sum(arrived)});
}

void PassageTracker::record(double time, View arrived, double density) {
  tally_.add((now_.time + time + (discrete_ ? 1 : 0)) / 2, arrived);
  reach({time, now_.survival - sum(arrived), time > now_.time ? density : now_.density});
}

bool PassageTracker::take_updates(const PassageFuture& future, Vector& masses) {
  const JumpChain& chain = future.chain;
  const auto forward = [&](View x, Span change) {
    effort_.spend(chain.cost());
    chain.forward(x, change);
  };
  std::optional<KrylovPowers> powers;
  const double error = std::min(usual_error, future.scales.coming_density * tolerance_ / 10);
  if (chain.cost() > dear_node * chain.size() && error > KrylovPowers::least_error)
    powers.emplace(forward, masses, error);
  Vector change(masses.size());
  for (const double last = now_.time + longest_stepping; now_.time < last;) {
    if (!wants_more(future.floor)) return false;
    if (std::fmod(now_.time, 8) == 0 && ends_exponentially(future, multiply(future.probes, masses))) return false;
    const double arrived = dot(masses, chain.arrive);
    reach({now_.time + 1, now_.survival - arrived, arrived});
    if (powers) {
      effort_.spend(powers->next(masses));
    } else {
      forward(masses, change);
      add_scaled(masses, 1, change);
    }
  }
  return true;
}

void PassageTracker::follow(const JumpChain& chain, Vector& masses, double until) {
  constexpr size_t alike = 16;  // Chains in a row that share their scales. On a line a solve costs next to nothing.
  if (followed_++ % alike == 0 || grid_.dimension() == 1) scales_.reset();
  PassageFuture future(chain, grid_, masses, now_.survival, targets_, effort_, scales_);
  scales_ = future.scales;
  future.resolvent.reset();
  march(future, masses, until);
}

bool PassageTracker::wants_more(double floor) const {
  if (law_.survival.size() < times_.size()) return true;
  for (size_t k = 0; k < quantile_levels.size(); ++k) {
    if (law_.quantiles[k] == inf && 1 - quantile_levels[k] > floor + clear_gap) return true;
  }
  return false;
}

// Once the hazard is the reciprocal of the mean time left, and has been so since half this time, one mode is left.
bool PassageTracker::ends_exponentially(const PassageFuture& future, View reading) {
  const double left = reading[hit];
  const double hazard = reading[arriving] / left;
  const bool is_empty = std::abs(left) < 1e-14 * (1 - future.floor) || left == 0;
  if (!is_empty) {
    const bool matches = std::abs(hazard * reading[delay] / left - 1) < tolerance_ / 20;
    last_match_ = matches ? std::min(last_match_, now_.time) : inf;
    if (!(now_.time > 1.5 * last_match_ + (discrete_ ? 5 : 0))) return false;
  }
  end_with(future.floor, left, is_empty ? inf : hazard);
  return true;
}

void PassageTracker::end_with(double floor, double left, double hazard) {
  const double rate = discrete_ ? -std::log1p(-std::min(hazard, 1.0)) : hazard;
  while (law_.survival.size() < times_.size()) {
    const double wait = times_[law_.survival.size()] - now_.time;
    law_.survival.push_back(std::clamp(floor + left * std::exp(-rate * wait), 0.0, 1.0));
    law_.density.push_back(
        rate == inf ? 0 : std::max(0.0, hazard * left * std::exp(-rate * (discrete_ ? wait - 1 : wait))));
  }
  for (size_t k = 0; k < quantile_levels.size() && hazard < inf; ++k) {
    const double goal = 1 - quantile_levels[k] - floor;
    if (law_.quantiles[k] < inf || goal <= clear_gap) continue;
    const double time = now_.time + std::log(left / goal) / rate;
    law_.quantiles[k] = discrete_ ? std::ceil(time) : time;
  }
}

PassageLaw PassageTracker::finish(const JumpChain& chain, Vector masses) {
  PassageFuture future(chain, grid_, masses, now_.survival, 0, effort_);
  Matrix committors = tally_.add_future(now_.time, masses, chain, *future.resolvent);
  tally_.fill(law_);
  if (!discrete_ && LatticeSolver::suits(chain, grid_)) future.resolvent->forward(future.visits = masses);
  future.resolvent.reset();
  if (has_fields_) {
    law_.fields =
        std::make_shared<PassageFields>(PassageFields{grid_, std::move(committors), Vector(chain.size()), future.miss});
    for (size_t node = 0; node < chain.size(); ++node) {
      law_.fields->time[node] = or_inf(future.probes(delay, node) / future.probes(hit, node));
      law_.fields->is_rough.push_back(!discrete_ && chain.arrive[node] + chain.lost[node] > 0 ? 1 : 0);
    }
  }
  const auto read = [&] { return multiply(future.probes, masses); };
  const Vector reading = read();
  law_.hit_probability = future.floor < 0.5 ? 1 - future.floor : std::clamp(1 - now_.survival + reading[hit], 0.0, 1.0);
  law_.mean_time = future.floor > slight_loss ? inf : or_inf(elapsed_ + reading[delay]);
  if (!discrete_ && reading[delay] < -tolerance_ * elapsed_)
    throw SolverError("this grid is too coarse for the barrier; give more `cells`");
  law_.miss = future.floor;
  law_.arriving_mean = or_inf((elapsed_ - future.floor * now_.time + reading[delay]) / law_.hit_probability);
  if (discrete_ && !take_updates(future, masses)) return law_;
  if (wants_more(future.floor) && !ends_exponentially(future, read())) march(future, masses, inf);
  return law_;
}

bool PassageTracker::has_drained(View masses) const {
  return law_.survival.size() == times_.size() &&
         sum_abs(masses) * std::max(1.0, now_.time / elapsed_) < tolerance_ / 50;
}

PassageLaw PassageTracker::close(View masses) {
  const double lost = now_.survival - sum(masses);
  const auto before = [&](double factor) {
    const auto found = std::ranges::lower_bound(marks_, now_.time / factor, {}, &Sample::time);
    return found == marks_.end() ? now_ : *found;
  };
  const auto power = [](const Sample& a, const Sample& b) {
    return std::log(a.survival / b.survival) / std::log(b.time / a.time);
  };
  const double late = power(before(2), now_);
  const double tail = now_.survival * now_.time / (late - 1);
  // The survival must fall as a power that is steep and steady, and little may rest on it.
  constexpr double steep = 1.3;
  constexpr double steady = 0.9;
  constexpr double longest_tail = 0.2;
  constexpr double most_left = 0.05;
  law_.is_complete = has_drained(masses);
  if (!law_.is_complete && late > steep && late > steady * power(before(4), before(2)) &&
      tail < longest_tail * elapsed_ && now_.survival < most_left && lost < clear_gap) {
    law_.is_complete = true;
    elapsed_ += tail;
    law_.tail_error = tail / elapsed_ / 2;
  }
  const bool all_arrive = law_.is_complete && lost < clear_gap;
  law_.hit_probability = all_arrive ? 1 : std::clamp(1 - now_.survival, 0.0, 1.0);
  law_.mean_time = all_arrive ? elapsed_ : inf;
  if (law_.tail_error > 0) tally_.add_rest(now_.time + tail / now_.survival, now_.survival);
  tally_.fill(law_);
  if (!law_.is_complete) std::ranges::fill(law_.conditional_time, inf);
  return law_;
}

}  // namespace sgdcast
