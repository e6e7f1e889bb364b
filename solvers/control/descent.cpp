#include "control/descent.hpp"

#include <utility>

#include "control/optimise.hpp"

namespace sgdcast {
namespace {

constexpr double fineness = 1.7;        // A step times the fastest rate. Runge-Kutta is stable up to 2.78.
constexpr double heaviest_load = 2.25;  // What a search may make of the fineness.
constexpr double stride_share = 0.4;    // Strides must also follow the fastest modes, which may be the only ones.
constexpr double deepest_fall = 30;     // Of a pass without logarithms, in sizes.
constexpr double widest_radius = 2;     // Of such a pass, in reaches.

constexpr double shortening = 0.7;  // Of the steps that check a gain.
constexpr double roughness = 2;
constexpr double finest_caution = 0.2;

// A cost may be the small difference of larger parts, which the Hamiltonian measures.
double size_of(const Merit& merit, View last, double parts) {
  const double size = std::max(std::abs(merit.cost(last)), 1e-3 * parts);
  return size > 1e-290 ? size : 1;
}

}  // namespace

Descent::Descent(ControlledSystem& own_system, double own_end, const ScheduleOptions& own_options,
                 const Observer& outer, bool may_stride)
    : system(own_system),
      options(own_options),
      end(own_end),
      observer([this, &outer](double) { return goes_on(outer, progress); }),
      step_share(!system.is_discrete()       ? 1
                 : may_stride && end >= 2000 ? stride_share
                                             : 0),
      has_real_rates_(may_stride && !system.is_discrete()),
      is_stabilised_(has_real_rates_) {}

Sweep Descent::sweep_for(const Knots& knots, const Merit& merit, double share) const {
  share *= caution_;
  const Spacing spacing{.fineness = share * step_share * fineness,
                        .accuracy = options.takes_logarithms ? 0 : 1e-2 * std::pow(step_share, 4),
                        .has_real_rates = has_real_rates_,
                        .stabilised = is_stabilised_ ? share * (is_rough ? roughness : 1) : 0};
  return {system, std::cref(merit), knots, end, options.breakpoints, spacing, observer};
}

Sweep Descent::finer_sweep(const Knots& knots, const Merit& merit, View times) const {
  const Spacing spacing{.fineness = system.is_discrete() ? 0 : fineness * caution_ * (is_stabilised_ ? 1 : shortening),
                        .has_real_rates = has_real_rates_};
  return {system, merit, knots, end, merge_times(times, options.breakpoints), spacing, observer};
}

bool Descent::takes_finer_steps() {
  if (caution_ < finest_caution || spent > work_limit) return false;
  if (!std::exchange(is_stabilised_, false)) caution_ *= shortening;
  return true;
}

// The most that these steps can bear at each knot. Beyond it their errors would grow, and pass for gains. The first
// kind of control is taken to set the pace of the system.
Vector Descent::bearable(const Sweep& sweep, View values) const {
  const size_t width = options.controls.size();
  Vector limits(values.size(), inf);
  for (size_t k = 0; k + 1 < sweep.loads().size(); ++k) {
    const auto paces = [&](size_t c) { return c < width && options.controls[c].name == options.controls[0].name; };
    double pace = (system.is_discrete() ? 1 / end : 1e-3) * options.controls[0].typical;
    for (size_t c = 0; paces(c); ++c) pace = std::max({pace, values[k * width + c], values[(k + 1) * width + c]});
    const double limit = pace * std::max(1.3, step_share * heaviest_load / sweep.loads()[k]);
    for (size_t c = 0; paces(c); ++c) {
      limits[k * width + c] = std::min(limits[k * width + c], limit);
      limits[(k + 1) * width + c] = limit;
    }
  }
  return limits;
}

std::optional<Coordinates> Descent::prepare(Candidate& candidate, Pass& pass, double radius) {
  Sweep& sweep = pass.sweep;
  const Vector& values = pass.from;
  pass.lowest = pass.highest = values;
  if (!options.budgets.empty()) {
    if (sweep.first_value(candidate.knots) == inf) return std::nullopt;
    const Vector reach = reaches(options.controls, candidate.knots, false);
    Merit merit = candidate.merit;
    merit.rescale(Vector(sweep.last()), sweep.peaks(), [&](const Merit& alone) {
      Vector gradient(values.size());
      candidate.merit = alone;
      sweep.evaluate(values, gradient);
      for (size_t i = 0; i < gradient.size(); ++i) gradient[i] *= reach[i % reach.size()];
      return sum_abs(gradient);
    });
    candidate.merit = merit;
  }
  if (options.takes_logarithms) {
    pass.first.gradient.resize(values.size());
    candidate.value = pass.first.value = sweep.evaluate(values, pass.first.gradient);
    if (pass.first.value == inf) return std::nullopt;
    candidate.hamiltonian = sweep.hamiltonian();
    candidate.activity = sweep.activity();
    candidate.mesh = sweep.mesh();
    pass.highest = bearable(sweep, pass.from);
    scale(pass.lowest, least_share);
    const Coordinates z(options.controls, candidate.knots, std::max(candidate.hamiltonian, 0.3 / end), updates(sweep));
    if (candidate.coordinates) candidate.secants = z.inherit(candidate.secants, *candidate.coordinates);
    return candidate.coordinates = z;
  }
  const Survey seen = survey(sweep, system, options.controls, candidate.knots);
  spent += 2 * sweep.cost();
  if (seen.value == inf) return std::nullopt;
  pass.first = {{}, seen.value, seen.gradient};
  candidate.value = seen.value;
  candidate.secants = {};
  candidate.last = sweep.last();
  candidate.mesh = sweep.mesh();
  candidate.is_implicit = sweep.is_implicit();
  candidate.size = size_of(candidate.merit, sweep.last(), sweep.hamiltonian() * end);
  const Vector reach = reaches(options.controls, candidate.knots);
  for (size_t i = 0; i < values.size(); ++i) {
    pass.lowest[i] -= radius * reach[i % reach.size()];
    pass.highest[i] += radius * reach[i % reach.size()];
  }
  return Coordinates(options.controls, candidate.knots, seen, candidate.size, end);
}

void Descent::search(Candidate& candidate, Pass& pass, const Coordinates& z, double tolerance, size_t evaluations,
                     bool by_gradient) {
  constexpr int most_prices = 8;
  Vector& values = candidate.knots.values;
  Sweep& sweep = pass.sweep;
  Minimum anchor;
  double least = inf;
  const double deepest =
      options.takes_logarithms ? -inf : std::min(pass.first.value / candidate.size, 0.0) - deepest_fall;
  const auto f = [&](View x, Span gradient) {
    for (size_t i = 0; i < x.size(); ++i) values[i] = z.control(i, x[i]);
    const bool is_known = pass.first.value < inf && distance_l1(values, pass.from) <= 1e-14 * sum_abs(pass.from);
    if (is_known) std::ranges::copy(pass.first.gradient, gradient.begin());
    const double known = std::exchange(pass.first.value, inf);
    const double merit = is_known ? known : sweep.evaluate(values, gradient, {}, by_gradient ? inf : least);
    const double value = merit / candidate.size;
    for (size_t i = 0; i < x.size(); ++i) gradient[i] *= z.slope(i, values[i]) / candidate.size;
    if (merit < least) candidate.last = sweep.last();
    least = std::min(least, merit);
    // So deep a fall is either the error of the steps, or needs new scales. A flat floor ends the search.
    if (value < deepest) std::ranges::fill(gradient, 0);
    if (!by_gradient || value == inf) return value;
    double smooth = anchor.at.empty() ? value : anchor.value;
    for (size_t i = 0; i < anchor.at.size(); ++i)
      smooth += (gradient[i] + anchor.gradient[i]) * (x[i] - anchor.at[i]) / 2;
    if (std::abs(smooth - value) > options.tolerance + rounding(value)) smooth = value;
    if (smooth < anchor.value) anchor = {{x.begin(), x.end()}, smooth, {gradient.begin(), gradient.end()}};
    return smooth;
  };
  Minimum minimum{values};
  Vector low = values;
  Vector high = values;
  for (size_t i = 0; i < values.size(); ++i) {
    minimum.at[i] = z.of(i, values[i]);
    std::tie(low[i], high[i]) = std::minmax({z.of(i, pass.lowest[i]), z.of(i, pass.highest[i])});
  }
  for (int round = 1;; ++round) {
    const auto allowed =
        static_cast<size_t>(std::clamp<double>((work_limit - spent) / 3 / sweep.cost(), 10, evaluations));
    minimum = minimise_smooth(f, minimum.at, low, high, tolerance, allowed, &candidate.secants);
    spent += minimum.evaluations * sweep.cost();
    gradients += minimum.evaluations;
    candidate.is_exhausted = minimum.evaluations >= allowed;
    bool is_held = false;  // By the bounds of the pass, which no price can change.
    for (size_t i = 0; i < values.size(); ++i)
      is_held = is_held || (minimum.at[i] == low[i] && low[i] > z.low[i]) ||
                (minimum.at[i] == high[i] && high[i] < z.high[i]);
    if (minimum.value == inf || is_held || round == most_prices || spent > work_limit || minimum.value < deepest ||
        candidate.merit.violation(candidate.last) <= 0.2 * std::sqrt(tolerance))
      break;
    candidate.merit.reprice(candidate.last);
    anchor = {};
    least = inf;
  }
  for (size_t i = 0; i < values.size(); ++i) values[i] = z.control(i, minimum.at[i]);
  candidate.value = minimum.value * candidate.size;
  candidate.hamiltonian = minimum.value < inf ? sweep.hamiltonian() : 0;
  candidate.residual = minimum.value < inf ? max_abs(z.residual(minimum)) : inf;
  candidate.promised = minimum.value < inf ? promised_gain(minimum, z.low, z.high) : inf;
  candidate.activity = sweep.activity();
}

bool Descent::has_outgrown(const Candidate& candidate, const Pass& pass) const {
  const size_t width = options.controls.size();
  const Vector& values = candidate.knots.values;
  for (size_t i = 0; i < values.size(); ++i) {
    const double neighbour =
        std::max({pass.from[i], pass.from[i < width ? i : i - width], 0.02 * options.controls[i % width].typical});
    if ((values[i] > 1.6 * neighbour && !system.is_discrete()) || values[i] > 0.999 * pass.highest[i] ||
        values[i] < 1.001 * pass.lowest[i])
      return true;
  }
  return candidate.value == inf;
}

// A gain may be the error of the frozen steps, tuned against a small objective. Shorter steps tell.
bool Descent::is_confirmed(Candidate& candidate, const Candidate& before) {
  const double gain = before.value - candidate.value;
  if (!(gain > bearable_error) || candidate.mesh.empty()) return true;
  Sweep finer = sweep_for(candidate.knots, candidate.merit, shortening);
  spent += finer.cost() / 2;
  const double truth = finer.first_value(candidate.knots);
  if (truth < candidate.value + std::min(0.5, bearable_error + gain / 3) + rounding(truth)) return true;
  candidate.value = truth;
  if (!(truth < before.value)) candidate = before;
  candidate.secants.forget();
  return false;
}

bool Descent::review(Candidate& candidate, const Candidate& before, const Pass& pass, double tolerance,
                     double& radius) {
  const Vector reach = reaches(options.controls, before.knots);
  double moved = 0;
  for (size_t i = 0; i < pass.from.size(); ++i) {
    const double far = reach[i % reach.size()];
    if (far > 0) moved = std::max(moved, std::abs(candidate.knots.values[i] - pass.from[i]) / far);
    if (far > 1e15 * options.controls[i % reach.size()].typical)
      throw SolverError("the cost falls without end as a control grows; bound the control, or charge for it");
  }
  if (moved == 0) return false;
  double truth = inf;
  try {
    Sweep fresh = sweep_for(candidate.knots, candidate.merit);
    spent += fresh.cost() / 2;
    truth = fresh.first_value(candidate.knots);
  } catch (const SolverError&) {  // So stiff a schedule is no candidate.
    truth = inf;
  }
  Vector unused(before.last.size());
  const double start = candidate.merit(before.last, unused);
  const double noise = std::max(tolerance, 1e-3 * step_share) * candidate.size;
  if (truth > std::max(start, candidate.value) + noise) {
    const bool has_overspent = candidate.merit.violation(candidate.last) > 0.03;
    candidate = before;
    if (has_overspent) candidate.merit.stiffen();
    radius = moved / 3;
    return radius > 1e-6;
  }
  const bool was_held = moved > 0.999 * radius;
  if (was_held) radius = std::min(2 * radius, widest_radius);
  const double size = size_of(candidate.merit, candidate.last, candidate.hamiltonian * end);
  const double claimed = std::exchange(candidate.value, truth);
  if (was_held || std::abs(std::log(size / candidate.size)) > 1 ||
      std::abs(truth - claimed) > noise + 0.3 * std::abs(start - claimed))
    return true;
  candidate.value = claimed;
  return false;
}

Candidate Descent::polish(Candidate candidate, double tolerance, size_t evaluations, bool by_gradient) {
  Vector& values = candidate.knots.values;
  double radius = widest_radius;
  double last_start = inf;
  for (int passes = 0, retreats = 0; passes < (options.takes_logarithms ? 6 : 30); ++passes) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Control& control = options.controls[i % options.controls.size()];
      values[i] = std::clamp(values[i], control.lowest, control.highest);
    }
    Pass pass{sweep_for(candidate.knots, candidate.merit), values};
    const std::optional<Coordinates> z = prepare(candidate, pass, radius);
    if (!z) {
      if (++retreats > 12) return {};
      scale(values, 0.6);
      --passes;
      continue;
    }
    const Candidate before = candidate;
    search(candidate, pass, *z, tolerance, evaluations, by_gradient);
    // If new steps deny all that the last pass gained, further passes would only go to and fro.
    const bool is_circling = before.value > std::exchange(last_start, before.value) && candidate.value < inf;
    if (!options.takes_logarithms) {
      if (!review(candidate, before, pass, tolerance, radius) || spent > work_limit) return candidate;
    } else if (is_confirmed(candidate, before) ? is_circling || !has_outgrown(candidate, pass) : !takes_finer_steps()) {
      return candidate;
    }
  }
  // It may owe its value to steps that are too long for it.
  candidate.value = sweep_for(candidate.knots, candidate.merit).first_value(candidate.knots);
  candidate.is_exhausted = candidate.is_exhausted || !options.takes_logarithms;
  return candidate;
}

// Controls that rest on a bound stay there, unless the others cannot do it alone.
double Descent::meet_budgets(Candidate& candidate, View prices) {
  constexpr double enough = 1e-8;
  if (options.budgets.empty()) return 0;
  Merit excess = candidate.merit;
  Sweep sweep = sweep_for(candidate.knots, excess);
  Vector& values = candidate.knots.values;
  const Coordinates z =
      options.takes_logarithms
          ? Coordinates(options.controls, candidate.knots, 1 / end, updates(sweep))
          : Coordinates(options.controls, candidate.knots, survey(sweep, system, options.controls, candidate.knots),
                        candidate.size, end);
  const auto f = [&](View x, Span gradient) {
    for (size_t i = 0; i < x.size(); ++i) values[i] = z.control(i, x[i]);
    const double value = sweep.evaluate(values, gradient);
    for (size_t i = 0; i < x.size(); ++i) gradient[i] *= z.slope(i, values[i]);
    return value;
  };
  double left = inf;
  for (int round = 0;; ++round) {
    Vector bias = replay(system, candidate.knots, Vector{end}, options.breakpoints, {}, observer).states[0];
    left = candidate.merit.excess(prices, Vector(bias.size()), false).violation(bias);
    if (sweep.evaluate(values, {}) == inf || !all_finite(bias)) return inf;
    if (round == 4 || (round > 0 && left <= 10 * enough)) return left;
    add_scaled(bias, -1, sweep.last());
    const bool is_gentle = round == 0 || (round == 1 && left < 1e-6);
    excess = candidate.merit.excess(prices, bias, is_gentle);
    Vector start(values.size());
    Vector low = z.low;
    Vector high = z.high;
    for (size_t i = 0; i < values.size(); ++i) {
      start[i] = z.of(i, values[i]);
      if (is_gentle && (start[i] == low[i] || start[i] == high[i])) low[i] = high[i] = start[i];
    }
    const Minimum minimum = minimise_smooth(f, start, low, high, square(enough) / 1e4, 60);
    for (size_t i = 0; i < values.size(); ++i) values[i] = z.control(i, minimum.at[i]);
    gradients += minimum.evaluations;
  }
}

}  // namespace sgdcast
