#include "control/gap.hpp"

#include <utility>

#include "core/schedule.hpp"

namespace sgdcast {
namespace {

constexpr size_t first_intervals = 20;
constexpr size_t most_knots = 2100;
constexpr size_t most_marked_knots = 500;

// Values to try, the likeliest first. None lies on a bound, at zero or midway, where a slope may vanish by symmetry.
Vector trials(const Control& control) {
  const double range = control.highest - control.lowest;
  const double zero = std::clamp(0.0, control.lowest, control.highest);
  Vector all;
  for (const double factor : {0.47, -0.47, 0.11, -0.11, 2.1, -2.1, 0.013, 11.0, -11.0}) {
    const double value = zero + factor * control.typical;
    if (value > control.lowest && value < control.highest) all.push_back(value);
  }
  for (const double share : {0.22, 0.43, 0.68, 0.93}) {
    if (range < inf) all.push_back(control.lowest + share * range);
  }
  return all;
}

// The search's steps halved, with at least four between two knots.
Sweep finer_sweep(const Descent& descent, const Candidate& candidate, const Merit& merit, View times) {
  const Vector& mesh = candidate.mesh;
  const Vector& knots = candidate.knots.times;
  Vector stops;
  for (size_t k = 1; k < mesh.size(); ++k) {
    const bool is_whole = std::ranges::binary_search(knots, mesh[k - 1]) && std::ranges::binary_search(knots, mesh[k]);
    const int parts = is_whole ? 4 : 2;
    for (int part = 1; part < parts; ++part) stops.push_back(mesh[k - 1] + (mesh[k] - mesh[k - 1]) * part / parts);
    stops.push_back(mesh[k]);
  }
  return {descent.system,  std::cref(merit),          candidate.knots,
          descent.end,     merge_times(stops, times), {inf, 0, candidate.is_implicit},
          descent.observer};
}

double gain_on_knots(const Descent& descent, const Candidate& candidate, const Survey& seen) {
  const Coordinates z(descent.options.controls, candidate.knots, seen, candidate.size, descent.end);
  Minimum point{candidate.knots.values, 0, seen.gradient};
  for (size_t i = 0; i < point.at.size(); ++i) {
    point.gradient[i] *= z.slope(i, point.at[i]) / candidate.size;
    point.at[i] = z.of(i, point.at[i]);
  }
  return promised_gain(point, z.low, z.high);
}

double gap_of(const Descent& descent, const Candidate& candidate, const Survey& seen) {
  if (seen.value == inf) return inf;
  return candidate.knots.times.size() == 1 ? gain_on_knots(descent, candidate, seen) : sum(seen.gains) / candidate.size;
}

// The adjoint knows nothing of a jump that moves with the controls, but a small change of them does.
bool misses_a_jump(const Descent& descent, const Candidate& best, const Merit& merit, View gradient) {
  constexpr double share = 1e-4;
  const std::vector<Control>& controls = descent.options.controls;
  const Vector reach = reaches(controls, best.knots);
  const auto value = [&](const Knots& knots) {
    const Vector last =
        replay(descent.system, knots, Vector{descent.end}, descent.options.breakpoints, {}, descent.observer).states[0];
    Vector unused(last.size());
    return merit(last, unused);
  };
  const double here = value(best.knots);
  const auto surprise = [&](double shift) {
    Knots moved = best.knots;
    double expected = here;
    for (size_t i = 0; i < gradient.size(); ++i) {
      const size_t c = i % controls.size();
      moved.values[i] = std::clamp(moved.values[i] + shift * reach[c], controls[c].lowest, controls[c].highest);
      expected += gradient[i] * (moved.values[i] - best.knots.values[i]);
    }
    return (expected - value(moved)) / best.size;
  };
  return std::ranges::any_of(std::array{-share, share}, [&](double shift) {
    const double fall = surprise(shift);
    return fall > 0.01 * share && surprise(shift / 4) > fall / 8;  // Curvature would give a sixteenth.
  });
}

// The penalties magnify what a search leaves undone. So the prices of the budgets that bind are moved until the
// gradient is least at the knots that are free. The sweep must be that of `lagrangian`.
void fit_prices(const Descent& descent, const Candidate& best, Sweep& sweep, Merit& lagrangian, Vector& prices) {
  const std::vector<Budget>& budgets = descent.options.budgets;
  const Survey seen = survey(sweep, descent.system, descent.options.controls, best.knots);
  if (seen.value == inf) return;
  const Coordinates z(descent.options.controls, best.knots, seen, best.size, descent.end);
  const Vector& values = best.knots.values;
  const auto at_free_knots = [&](Vector gradient) {
    for (size_t i = 0; i < values.size(); ++i) {
      const double at = z.of(i, values[i]);
      gradient[i] *= z.low[i] < at && at < z.high[i] ? z.slope(i, values[i]) : 0;
    }
    return gradient;
  };
  std::vector<size_t> binding;
  Matrix slopes(0, values.size());
  for (size_t j = 0; j < budgets.size(); ++j) {
    if (prices[j] == 0) continue;
    Vector doubled = prices;
    doubled[j] *= 2;
    lagrangian = best.merit.at_prices(doubled);
    Vector gradient(values.size());
    sweep.evaluate(values, gradient);
    add_scaled(gradient, -1, seen.gradient);
    append(slopes.values, at_free_knots(gradient));
    ++slopes.rows;
    binding.push_back(j);
  }
  const std::optional<Vector> shares =
      binding.empty() ? std::nullopt : solve(gram(transpose(slopes)), multiply(slopes, at_free_knots(seen.gradient)));
  for (size_t k = 0; shares && max_abs(*shares) < 0.05 && k < binding.size(); ++k)
    prices[binding[k]] *= 1 - (*shares)[k];
  lagrangian = best.merit.at_prices(prices);
}

OptimalSchedule certify(Descent& descent, Candidate best, View times, bool is_zero, bool may_jump) {
  OptimalSchedule found{.prices = best.merit.prices(best.last)};
  found.overspent = descent.meet_budgets(best, found.prices);
  Merit lagrangian = best.merit.at_prices(found.prices);
  Sweep sweep = finer_sweep(descent, best, lagrangian, times);
  if (!found.prices.empty() && !times.empty()) fit_prices(descent, best, sweep, lagrangian, found.prices);
  const Survey seen = survey(sweep, descent.system, descent.options.controls, best.knots, times,
                             sweep.record_costates(times, found.multipliers));
  if (seen.value == inf) throw SolverError("the schedule found diverges on finer steps; narrow the controls' bounds");
  found.knots = best.knots;
  found.objective = best.merit.cost(sweep.last());
  found.switching = seen.switching;
  found.optimality = std::sqrt(2 * gain_on_knots(descent, best, seen));
  // What the prices say that the unspent part of the budgets is worth belongs to the gap.
  found.error_estimate = gap_of(descent, best, seen) + std::abs(seen.value - found.objective) / best.size;
  found.size = is_zero ? descent.usual_size : best.size;
  if (is_zero) found.error_estimate = std::abs(found.objective) / found.size;
  if (may_jump && !is_zero && misses_a_jump(descent, best, lagrangian, seen.gradient)) found.error_estimate = inf;
  found.has_converged = found.error_estimate <= 100 * descent.options.tolerance && found.overspent <= 1e-6;
  found.gradients = descent.gradients;
  return found;
}

// The points of a scan at which the merit is finite, best first.
std::vector<Knots> scanned_constants(Descent& descent) {
  const std::vector<Control>& controls = descent.options.controls;
  Merit merit = descent.candidate({}).merit;
  bool is_scaled = false;
  std::string failure;
  std::vector<std::pair<double, Vector>> tried;
  const auto attempt = [&](const Vector& values) {
    try {
      const Knots knots{{descent.end}, values};
      Sweep sweep = descent.sweep_for(knots, merit);
      descent.spent += sweep.cost() / 2;
      if (sweep.first_value(knots) < inf && !std::exchange(is_scaled, true)) merit.rescale(sweep.last(), sweep.peaks());
      tried.emplace_back(sweep.first_value(knots), values);
    } catch (const SolverError& error) {
      failure = error.what();
    }
  };
  Vector base;
  for (const Control& control : controls) base.push_back(trials(control)[0]);
  attempt(base);
  for (const Knots& guess : descent.options.guesses) attempt(resampled(guess, {descent.end / 2}).values);
  for (size_t c = 0; c < controls.size(); ++c) {
    Vector values = tried.empty() ? base : std::ranges::min(tried).second;
    for (const double value : trials(controls[c])) {
      values[c] = value;
      if (value != base[c] && descent.spent < Descent::work_limit / 10) attempt(values);
    }
  }
  if (tried.empty()) throw SolverError(failure);
  std::ranges::sort(tried);
  std::erase_if(tried, [](const auto& point) { return point.first == inf; });
  if (!tried.empty()) descent.usual_size = std::abs(tried[tried.size() / 2].first);
  std::vector<Knots> points;
  points.reserve(tried.size());
  for (const auto& point : tried) points.push_back({{descent.end}, point.second});
  return points;
}

}  // namespace

Candidate best_constants(Descent& descent) {
  constexpr size_t searches = 3;
  const std::vector<Knots> points = scanned_constants(descent);
  Candidate best;
  for (size_t k = 0; k < std::min(searches, points.size()); ++k) {
    Candidate own = descent.polish(descent.candidate(points[k]), descent.options.tolerance / 100, 100);
    if (own.value < best.value) best = std::move(own);
  }
  return best;
}

Candidate first_schedule(Descent& descent) {
  const ScheduleOptions& options = descent.options;
  Vector times;
  for (size_t k = 0; k <= first_intervals; ++k) times.push_back(descent.end * k / first_intervals);
  times.back() = descent.end;
  if (options.breakpoints.size() <= most_marked_knots) {
    std::erase_if(times, [&](double t) {
      const auto is_near = [&](double mark) { return std::abs(t - mark) < 0.3 * descent.end / first_intervals; };
      return t > 0 && t < descent.end && std::ranges::any_of(options.breakpoints, is_near);
    });
    Vector twins = options.breakpoints;  // With them a control can jump where the equations do.
    for (double& t : twins) t += 5e-10 * descent.end;
    std::erase_if(twins, [&](double t) { return t >= descent.end; });
    times = merge_times(times, merge_times(options.breakpoints, twins));
    std::erase_if(times, [&](double t) { return t > descent.end; });
    times.erase(std::unique(times.begin(), times.end()), times.end());
  }
  Candidate best;
  const auto attempt = [&](Candidate start) {
    start.knots = resampled(start.knots, times);
    Candidate own = descent.polish(std::move(start), 1e-3, 100);
    if (own.value < best.value) best = std::move(own);
  };
  if (const std::vector<Knots> points = scanned_constants(descent); !points.empty()) {
    Candidate start = descent.candidate(points[0]);
    // Constants that cannot meet the budgets end at no useful place or price.
    if (std::ranges::count(options.budgets, true, &Budget::is_exact) <= std::ssize(options.controls)) {
      const Candidate tuned = descent.polish(start, 1e-2, 100);
      if (tuned.value < inf && tuned.merit.violation(tuned.last) < 0.03) start = tuned;
    }
    attempt(start);
    Candidate falling = start;
    falling.knots.times = {0, descent.end};
    const Vector reach = reaches(options.controls, start.knots);
    append(falling.knots.values, start.knots.values);
    for (size_t i = 0; i < 2 * reach.size(); ++i)
      falling.knots.values[i] += (i < reach.size() ? 0.25 : -0.25) * reach[i % reach.size()];
    attempt(falling);
  }
  for (const Knots& guess : options.guesses) attempt(descent.candidate(guess));
  return best;
}

OptimalSchedule close_gap(Descent& descent, Candidate best, View times, bool may_jump) {
  constexpr int most_rounds = 60;
  constexpr int rounds_to_zero = 5;
  const double tolerance = descent.options.tolerance;
  double care = 1e-2;  // The share of the gap that a search may leave.
  double aim = 1e-3;   // The tolerance of the last search.
  double gap = inf;
  double violation = inf;
  double value = inf;
  int zeros = 0;
  for (int round = 1, stalls = 0, misses = 0, strains = 0; best.knots.times.size() + 1 < most_knots; ++round) {
    descent.progress = 1 - std::pow(0.8, round);
    Sweep sweep = finer_sweep(descent, best, best.merit, {});
    const Survey seen = survey(sweep, descent.system, descent.options.controls, best.knots);
    descent.spent += 2 * sweep.cost();
    const double last_gap = std::exchange(gap, gap_of(descent, best, seen));
    const double last_violation = std::exchange(violation, best.merit.violation(best.last));
    const double error = std::abs(seen.value - best.value) / best.size;
    const bool has_gained = std::abs(std::exchange(value, seen.value) - seen.value) > tolerance / 2 * best.size;
    stalls = has_gained || gap < last_gap / 4 ? 0 : stalls + 1;
    misses = violation > 1e-3 && violation > 0.9 * last_violation ? misses + 1 : 0;
    strains = best.is_exhausted && gap > 100 * tolerance && gap > last_gap / 2 ? strains + 1 : 0;
    // A square that the controls can bring to zero has no relative accuracy: what is left of it is the steps' error.
    zeros = error > 0.3 && std::max(std::abs(seen.value), best.size) < 1e-12 * descent.usual_size ? zeros + 1 : 0;
    const bool is_resolved = error <= std::max(3 * tolerance, std::min(gap / 2, 1e-2));
    if ((is_resolved && gap <= tolerance && violation <= std::sqrt(tolerance) / 10) || zeros == rounds_to_zero ||
        stalls >= (gap < 30 * tolerance ? 2 : 4) || misses >= 3 || strains >= 2 || round == most_rounds ||
        descent.spent > Descent::work_limit)
      break;

    // The gap comes from too few knots, from a search that ended too soon, or from steps whose error moves the
    // gradient, as a growing mode makes it do. On a singular arc it is of first order in what the search left.
    const double on_knots = gap < inf ? gain_on_knots(descent, best, seen) : inf;
    const bool is_unfinished = on_knots >= std::max(gap / 2, aim);
    if (is_unfinished || gap > last_gap / 2.5) care = std::max(care / 30, 1e-8);
    if (is_unfinished && on_knots > 10 * best.promised && descent.step_share > 0.05) {
      descent.step_share *= std::clamp(std::pow(tolerance / on_knots, 0.125), 0.4, 0.8);
    } else if (!is_resolved) {
      descent.step_share *= std::clamp(std::pow(std::max(tolerance, gap / 8) / error, 0.25), 0.4, 0.8);
    }
    Candidate finer = best;
    if (best.knots.times.size() > 1 && gap > tolerance && error < 10 * gap && !is_unfinished)
      finer.knots = resampled(best.knots, bisected(best.knots.times, seen.gains, most_knots));
    aim = care * std::clamp(gap, tolerance, 1e-2);
    if (descent.step_share < 1e-3) break;
    finer = descent.polish(std::move(finer), aim, 400);
    if (finer.value == inf) break;
    best = std::move(finer);
  }
  return certify(descent, std::move(best), times, zeros == rounds_to_zero, may_jump);
}

}  // namespace sgdcast
