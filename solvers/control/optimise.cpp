#include "control/optimise.hpp"

#include <utility>

#include "control/gap.hpp"
#include "control/starts.hpp"

namespace sgdcast {
namespace {

constexpr size_t first_knots = 17;
constexpr size_t ample_knots = 129;
constexpr size_t most_knots = 2100;
constexpr size_t most_rounds = 16;
constexpr double most_alternating_steps = 20'000;
constexpr double work_limit = Descent::work_limit;

// Whether a tenth of the knots made nearly all of the move from the guess.
bool is_local_change(const Knots& guess, const Candidate& found) {
  if (!found.coordinates) return false;
  Vector moves(guess.values.size());
  for (size_t i = 0; i < moves.size(); ++i)
    moves[i] = square(found.coordinates->of(i, found.knots.values[i]) - found.coordinates->of(i, guess.values[i]));
  std::ranges::sort(moves, std::greater());
  return sum(View(moves).first(moves.size() / 10)) > 0.8 * sum(moves);
}

// The course of a search with logarithms, where the controls are rates.
class Search {
 public:
  explicit Search(Descent& descent)
      : descent_(descent),
        system_(descent.system),
        options_(descent.options),
        width_(options_.controls.size()),
        begin_(system_.is_discrete() ? 1 : 0),
        end_(descent.end),
        bare_(system_, options_) {}

  OptimalSchedule run(View times) {
    descent_.is_rough = true;
    Candidate best = best_start();
    descent_.is_rough = false;
    if (best.value == inf) throw SolverError("every first guess diverged; lower `highest`");
    if (!system_.is_discrete()) {
      best.value = present_value(best);
      best = use_idle_time(std::move(best));
    }
    bool settled = refine(best);
    sharpen(best);
    if (may_alternate()) settled = try_alternating(best) && settled;
    return certify_on_finer_steps(std::move(best), times, settled);
  }

 private:
  Horizon window() const { return {begin_, end_, system_.is_discrete(), options_.controls[0].typical}; }

  Sweep sweep_for(const Knots& knots) const { return descent_.sweep_for(knots, bare_); }
  double present_value(const Candidate& candidate) const {
    return descent_.sweep_for(candidate.knots, candidate.merit).first_value(candidate.knots);
  }
  Candidate polish(const Knots& guess, double tolerance, size_t evaluations) {
    return descent_.polish(descent_.candidate(guess), tolerance, evaluations);
  }

  // A plateau makes local optima: a low rate stays on it, and the rates that leave it in time may lie in a narrow band.
  // Cheap forward solves look for that band, and the more in doubt the escape is, the more starts are tried.
  Candidate best_start() {
    Candidate best;
    const auto attempt = [&](const Knots& guess) {
      Candidate own = polish(guess, 100 * options_.tolerance, 40);
      if (own.value < best.value) best = std::move(own);
    };
    const auto forward = [&](const Knots& guess) {
      Sweep sweep = sweep_for(guess);
      descent_.spent += sweep.cost() / 2;
      return sweep.first_value(guess);
    };
    const Vector times = placed_knots(window(), first_knots);
    const Knots low = held_then_lowered(options_.controls, times, 0.2, 1);
    if (const auto early = options_.uses_typical_starts ? annealing_start(low, forward) : std::nullopt) {
      anneals_early_ = true;
      // A rate that an early, long step has cut to nothing hardly comes back, since its logarithm then has no slope.
      descent_.least_share = 0.1;
      attempt(resampled(*early, placed_knots(window(), 2 * first_knots - 1, *early)));
    } else if (options_.uses_typical_starts) {
      attempt(low);
      const double decisive = best.value - 3;  // Twenty times lower than the low start.
      const auto is_in_doubt = [&] { return best.value >= decisive; };
      for (const Knots& guess : system_.is_discrete() ? std::vector<Knots>()
                                                      : screened_starts(options_.controls, times, forward, decisive)) {
        if (is_in_doubt() && descent_.spent < work_limit / 2) attempt(guess);
      }
      if (is_in_doubt()) attempt(held_then_lowered(options_.controls, times, 1, 0));
    }
    for (const Knots& guess : options_.guesses) {
      const bool has_own_knots =
          guess.times.size() > times.size() && guess.times.back() == end_ && guess.times[0] == begin_;
      attempt(resampled(guess, has_own_knots ? guess.times : times));
    }
    return best;
  }

  // Doubles the knots until that gains nothing. False if the work ran out first.
  bool refine(Candidate& best) {
    size_t count = 2 * first_knots - 1;
    for (size_t round = 1; round <= most_rounds && count < 2 * most_knots && descent_.spent < work_limit; ++round) {
      descent_.progress = 1 - std::pow(0.7, round);
      const double before = best.value;
      const Knots guess =
          resampled(best.knots, best.knots.times.size() > count
                                    ? best.knots.times
                                    : placed_knots(window(), std::min(count, most_knots), best.knots, best.mesh));
      Candidate finer = best;
      finer.knots = guess;
      finer = descent_.polish(std::move(finer), options_.tolerance / 4, 400);
      // Halving the spacing cuts a smooth schedule's loss sixteenfold, so the next round would gain far less than this.
      const bool settled = before - finer.value < 8 * options_.tolerance && !finer.is_exhausted &&
                           (round > 1 || system_.is_discrete() || std::abs(before - finer.value) < options_.tolerance);
      // A spike or a jump needs knots nearer to it, which the next placing gives, and no more of them elsewhere.
      if (count < ample_knots || finer.is_exhausted || !is_local_change(guess, finer)) count = 2 * count - 1;
      if (finer.value < before + 0.05) best = std::move(finer);
      if (settled) return true;
    }
    return false;
  }

  // Settles the short stretches that the objective hardly feels, if that is cheap.
  void sharpen(Candidate& best) {
    if (best.mesh.empty() || best.residual < 1e-3 || descent_.spent > work_limit / 20) return;
    // Where it anneals early, the transient is so small a part of the window that it has hardly been felt.
    Candidate sharper = descent_.polish(best, 1e-7, anneals_early_ ? 80 : 16, true);
    if (sharper.value < best.value + options_.tolerance + descent_.rounding(best.value)) best = std::move(sharper);
  }

  // Along an optimum the Hamiltonian is constant, if the system does not change with time. But a system that forgets
  // may idle through much of the window, and do all that counts at the end. No small change on fixed knots leads from
  // there, since the whole of that end must move. So it is stretched into the idle time, for as long as that gains.
  Candidate use_idle_time(Candidate best) {
    constexpr double least_idle_share = 0.2;
    const auto idle = [&] { return idle_time(best.knots, best.activity); };
    const auto improves = [&](const Knots& guess) {
      const Vector times = placed_knots(window(), 2 * first_knots - 1, guess, best.mesh);
      Candidate own = polish(resampled(guess, times), 5 * options_.tolerance, 200);
      const bool gains = own.value < best.value - std::max(options_.tolerance, descent_.rounding(best.value));
      if (gains) best = std::move(own);
      return gains;
    };
    if (idle() < least_idle_share * end_ || !improves(best.knots)) return best;
    for (double share = 1; share > 0.2 && idle() >= least_idle_share * end_ && descent_.spent < work_limit / 2;) {
      if (!improves(stretched(best.knots, idle(), share * std::min(end_ - idle(), idle()) / 2))) share /= 2;
    }
    return best;
  }

  // The typical control is half of what is stable when held. Steps beyond that can pay only between short ones.
  bool may_alternate() const {
    const Control& control = options_.controls[0];
    return system_.is_discrete() && !control.approaches_one && control.lowest == 0 &&
           control.highest > 2 * control.typical;
  }

  // With little noise the best rates alternate, and no smooth schedule leads there. False if the work ran out.
  bool try_alternating(Candidate& best) {
    constexpr size_t rhythms = 9;
    constexpr size_t patience = 100;
    constexpr double random_work = work_limit / 200;
    if (end_ > most_alternating_steps) return true;
    const double before = descent_.spent;
    Candidate rough;
    size_t tried = 0;
    for (const Knots& guess : alternating_starts(options_.controls[0], best.knots, end_)) {
      if (descent_.spent > work_limit) return false;
      if (++tried > rhythms && (descent_.spent - before > random_work || rough.value > best.value)) break;
      Candidate own = polish(guess, 5 * options_.tolerance, 300);
      if (own.value < rough.value) rough = std::move(own);
    }
    // The orders of the steps are so many local optima, between which single changes lead.
    Random random(1, 0);
    for (size_t failures = 0;
         failures < patience && rough.value < best.value + 0.1 && descent_.spent - before < 2 * random_work;
         ++failures) {
      Candidate own = polish(shaken(options_.controls[0], rough.knots, random), 5 * options_.tolerance, 300);
      if (own.value < rough.value - 5 * options_.tolerance) failures = 0;
      if (own.value < rough.value) rough = std::move(own);
    }
    if (rough.value < best.value + 1) rough = descent_.polish(std::move(rough), options_.tolerance / 4, 1000);
    if (rough.value < best.value - options_.tolerance) best = std::move(rough);
    return true;
  }

  // In a window far longer than the transient the optimum anneals early, and so takes few steps. The usual starts take
  // many, and lie far from it.
  std::optional<Knots> annealing_start(const Knots& low, const std::function<double(const Knots&)>& forward) {
    if (width_ > 1 || options_.controls[0].approaches_one) return std::nullopt;
    Sweep sweep = sweep_for(low);
    if (descent_.updates(sweep) < (system_.is_discrete() ? 2000 : 300)) return std::nullopt;
    const double rival = std::min(sweep.first_value(low), forward({low.times, Vector(low.times.size())}));
    return early_annealing(window(), options_.controls[0].highest, end_ / descent_.updates(sweep), forward, rival);
  }

  // In a narrow valley the steps' error moves the optimum enough to matter. Finer steps then find a slope there, and
  // the search goes on with them.
  OptimalSchedule certify_on_finer_steps(Candidate best, View times, bool settled) {
    OptimalSchedule found = certify(best, times);
    while (!found.has_converged && !system_.is_discrete() && descent_.takes_finer_steps()) {
      best.value = present_value(best);
      Candidate own = descent_.polish(best, options_.tolerance / 4, 400);
      if (!(own.value < best.value - options_.tolerance - descent_.rounding(own.value))) break;
      best = std::move(own);
      found = certify(best, times);
    }
    const double error = std::abs(std::log(found.objective) - best.value);
    found.has_converged = found.has_converged || (settled && found.overspent <= 1e-6 &&
                                                  error < Descent::bearable_error + descent_.rounding(best.value));
    found.gradients = descent_.gradients;
    return found;
  }

  OptimalSchedule certify(Candidate best, View times) {
    OptimalSchedule found{.prices = best.merit.prices(best.last)};
    found.overspent = descent_.meet_budgets(best, found.prices);
    Sweep sweep = descent_.finer_sweep(best.knots, best.merit.at_prices(found.prices), times);
    const Vector& values = best.knots.values;
    Minimum point{Vector(values.size()), 0, Vector(values.size())};
    point.value = sweep.evaluate(values, point.gradient, sweep.record_costates(times, found.multipliers));
    if (point.value == inf) throw SolverError("the schedule found diverges on finer steps; lower `highest`");
    const Coordinates z(options_.controls, best.knots, std::max(sweep.hamiltonian(), 1e-3 / end_),
                        descent_.updates(sweep));
    for (size_t i = 0; i < values.size(); ++i) {
      point.at[i] = z.of(i, values[i]);
      point.gradient[i] *= z.slope(i, values[i]);
    }
    found.knots = best.knots;
    found.objective = std::exp(system_.is_discrete() ? best.value : point.value);
    found.residual = z.residual(point);
    const double promised = square(norm(projected_gradient(point, z.low, z.high))) / 2;
    found.optimality = 2 * std::sqrt(2 * promised) / norm(z.weights());
    found.has_converged = promised < 5 * options_.tolerance && found.overspent <= 1e-6;
    return found;
  }

  Descent& descent_;
  ControlledSystem& system_;
  const ScheduleOptions& options_;
  size_t width_;
  double begin_;
  double end_;
  Merit bare_;  ///< Without prices.
  bool anneals_early_ = false;
};

void require_finite(const Candidate& start) {
  if (start.value == inf)
    throw SolverError(
        "the state or the cost is not finite under any first guess; give the controls values or bounds under which it "
        "is");
}

}  // namespace

OptimalSchedule find_schedule(ControlledSystem& system, View times, const ScheduleOptions& options,
                              const Observer& observer, bool may_stride, bool may_jump) {
  const FlushSubnormals flush;
  Descent descent(system, times.back(), options, observer, may_stride);
  if (options.takes_logarithms) return Search(descent).run(times);
  Candidate start = first_schedule(descent);
  require_finite(start);
  return close_gap(descent, std::move(start), times, may_jump);
}

OptimalSchedule find_constants(ControlledSystem& system, double end, const ScheduleOptions& options,
                               const Observer& observer) {
  const FlushSubnormals flush;
  Descent descent(system, end, options, observer, false);
  Candidate start = best_constants(descent);
  require_finite(start);
  return close_gap(descent, std::move(start), {}, true);
}

}  // namespace sgdcast
