#include "control/optimise.hpp"

#include <utility>

#include "control/knots.hpp"
#include "control/minimise.hpp"
#include "control/starts.hpp"

namespace sgdcast {
namespace {

constexpr size_t first_knots = 17;
constexpr size_t most_knots = 2100;
constexpr double most_alternating_steps = 20'000;
constexpr double work_limit = 1e12;
// A step times the fastest rate: as chosen, and as a search may then make it. Runge-Kutta is stable up to 2.78.
constexpr double search_fineness = 1.7;
constexpr double heaviest_load = 2.25;
constexpr double stride_share =
    0.4;  // Of both, for strides: they must also follow the fastest modes, which may be the only ones.

// The search moves in z = weight x log|u - pole|. Along an optimum the Hamiltonian H is constant, and the curvature by
// a rate's logarithm is about 2 |H| per unit time; the weights make that one.
class Coordinates {
 public:
  Coordinates(const std::vector<Control>& controls, const Knots& knots, double hamiltonian, double steps) {
    const Vector& t = knots.times;
    for (size_t k = 0; k < t.size(); ++k) {
      const double span = t.size() == 1 ? 1 : (t[std::min(k + 1, t.size() - 1)] - t[k == 0 ? 0 : k - 1]) / 2;
      for (const Control& control : controls) {
        poles_.push_back(control.approaches_one ? 1 : -control.typical * std::min(0.02, 1 / steps));
        weights_.push_back(std::sqrt(2 * hamiltonian * span / controls.size()));
        highest_.push_back(std::min(control.highest, 1e3 * control.typical));
        low.push_back(of(poles_.size() - 1, 0));
        high.push_back(of(poles_.size() - 1, highest_.back()));
        if (control.approaches_one) std::swap(low.back(), high.back());
      }
    }
  }

  double of(size_t i, double u) const {
    return weights_[i] * std::log(std::abs(std::clamp(u, 0.0, highest_[i]) - poles_[i]));
  }
  double control(size_t i, double z) const {
    return std::clamp(poles_[i] - std::copysign(std::exp(z / weights_[i]), poles_[i]), 0.0, highest_[i]);
  }
  double slope(size_t i, double u) const { return (u - poles_[i]) / weights_[i]; }
  double weight(size_t i) const { return weights_[i]; }

  /// See `OptimalSchedule::residual`.
  Vector residual(const Minimum& point) const {
    Vector residual = projected_gradient(point, low, high);
    for (size_t i = 0; i < residual.size(); ++i) residual[i] *= 2 / weights_[i];
    return residual;
  }

  Vector low, high;

 private:
  Vector poles_, weights_, highest_;
};

struct Candidate {
  Knots knots;
  double value = inf;
  double hamiltonian = 0;
  double residual = inf;  ///< The largest at any knot.
  Vector mesh;
  bool is_exhausted = false;
};

class Search {
 public:
  Search(ControlledSystem& system, double end, const ScheduleOptions& options, const Observer& observer,
         bool may_stride)
      : system_(system),
        options_(options),
        width_(options.controls.size()),
        begin_(system.is_discrete() ? 1 : 0),
        end_(end),
        share_(!system.is_discrete()       ? 1
               : may_stride && end >= 2000 ? stride_share
                                           : 0),
        observer_([this, &observer](double) { return goes_on(observer, progress_); }) {}

  OptimalSchedule run(View times) {
    Candidate best = best_start();
    if (best.value == inf) throw SolverError("every first guess diverged; lower `highest`");
    bool settled = false;
    for (size_t count = 2 * first_knots - 1, round = 1; !settled && count < 2 * most_knots && spent_ < work_limit;
         count = 2 * count - 1, ++round) {
      progress_ = 1 - std::pow(0.7, round);
      const double before = best.value;
      Candidate finer = best;
      finer.knots =
          resampled(best.knots, best.knots.times.size() > count
                                    ? best.knots.times
                                    : placed_knots(window(), std::min(count, most_knots), best.knots, best.mesh));
      finer = polish(std::move(finer), options_.tolerance / 4, 400);
      // Halving the spacing cuts a smooth schedule's loss sixteenfold, so the next round would gain far less than this.
      settled = before - finer.value < 8 * options_.tolerance && !finer.is_exhausted &&
                (round > 1 || system_.is_discrete() || before - finer.value < options_.tolerance);
      if (finer.value < before + 0.05) best = std::move(finer);
    }
    if (!best.mesh.empty() && best.residual >= 1e-3 && spent_ <= work_limit / 10) {
      // The transient is then so small a part of the window that it has hardly been felt.
      Candidate sharper = polish(best, 1e-7, anneals_early_ ? 80 : 16, true);
      if (sharper.value < best.value + options_.tolerance + 10 * options_.floor / std::exp(best.value))
        best = std::move(sharper);
    }
    if (may_alternate()) settled = try_alternating(best) && settled;
    return certify(best, times, settled);
  }

 private:
  Window window() const { return {begin_, end_, system_.is_discrete(), options_.controls[0].typical}; }

  Sweep sweep_for(const Knots& knots) const {
    return {system_, knots, end_, {}, share_ * search_fineness, options_.floor, observer_};
  }
  double updates(const Sweep& sweep) const { return system_.is_discrete() ? end_ : sweep.steps(); }

  // A plateau makes local optima: a low rate stays on it, and the rates that leave it in time may lie in a narrow band.
  // Cheap forward solves look for that band, and the more in doubt the escape is, the more starts are tried.
  Candidate best_start() {
    Candidate best;
    const auto attempt = [&](const Knots& guess) {
      Candidate own = polish({guess}, 100 * options_.tolerance, 40);
      if (own.value < best.value) best = std::move(own);
    };
    const auto forward = [&](const Knots& guess) {
      Sweep sweep = sweep_for(guess);
      spent_ += sweep.cost() / 2;
      return sweep.first_value(guess);
    };
    const Vector times = placed_knots(window(), first_knots);
    const Knots low = held_then_lowered(options_.controls, times, 0.2, 1);
    if (const auto early = options_.uses_typical_starts ? annealing_start(low, forward) : std::nullopt) {
      anneals_early_ = true;
      attempt(resampled(*early, placed_knots(window(), 2 * first_knots - 1, *early)));
    } else if (options_.uses_typical_starts) {
      attempt(low);
      const double decisive = best.value - 3;  // Twenty times lower than the low start.
      const auto is_in_doubt = [&] { return best.value >= decisive; };
      for (const Knots& guess : system_.is_discrete() ? std::vector<Knots>()
                                                      : screened_starts(options_.controls, times, forward, decisive)) {
        if (is_in_doubt() && spent_ < work_limit / 2) attempt(guess);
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

  // The typical control is half of what is stable when held. Steps beyond that can pay only between short ones.
  bool may_alternate() const {
    const Control& control = options_.controls[0];
    return system_.is_discrete() && !control.approaches_one && control.highest > 2 * control.typical;
  }

  // With little noise the best rates alternate, and no smooth schedule leads there. False if the work ran out.
  bool try_alternating(Candidate& best) {
    constexpr size_t rhythms = 9;
    constexpr double random_work = work_limit / 200;
    if (end_ > most_alternating_steps) return true;
    const double spent_before = spent_;
    Candidate rough;
    size_t tried = 0;
    for (const Knots& guess : alternating_starts(options_.controls[0], best.knots, end_)) {
      if (spent_ > work_limit) return false;
      if (++tried > rhythms && (spent_ - spent_before > random_work || rough.value > best.value)) break;
      Candidate own = polish({guess}, 5 * options_.tolerance, 300);
      if (own.value < rough.value) rough = std::move(own);
    }
    if (rough.value < best.value + 1) rough = polish(std::move(rough), options_.tolerance / 4, 1000);
    if (rough.value < best.value - options_.tolerance) best = std::move(rough);
    return true;
  }

  // In a window far longer than the transient the optimum anneals early, and so takes few steps. The usual starts take
  // many, and lie far from it.
  std::optional<Knots> annealing_start(const Knots& low, const std::function<double(const Knots&)>& forward) {
    if (width_ > 1 || options_.controls[0].approaches_one) return std::nullopt;
    Sweep sweep = sweep_for(low);
    if (updates(sweep) < (system_.is_discrete() ? 2000 : 300)) return std::nullopt;
    const double rival = std::min(sweep.first_value(low), forward({low.times, Vector(low.times.size())}));
    return early_annealing(window(), options_.controls[0].highest, end_ / updates(sweep), forward, rival);
  }

  // The most that these steps can bear at each knot. Beyond it their errors would grow, and pass for gains. The first
  // kind of control is taken to set the pace of the system.
  Vector bearable(const Sweep& sweep, View values) const {
    Vector limits(values.size(), inf);
    for (size_t k = 0; k + 1 < sweep.loads().size(); ++k) {
      const auto paces = [&](size_t c) { return c < width_ && options_.controls[c].name == options_.controls[0].name; };
      double pace = (system_.is_discrete() ? 1 / end_ : 1e-3) * options_.controls[0].typical;
      for (size_t c = 0; paces(c); ++c) pace = std::max({pace, values[k * width_ + c], values[(k + 1) * width_ + c]});
      const double limit = pace * std::max(1.3, share_ * heaviest_load / sweep.loads()[k]);
      for (size_t c = 0; paces(c); ++c) {
        limits[k * width_ + c] = std::min(limits[k * width_ + c], limit);
        limits[(k + 1) * width_ + c] = limit;
      }
    }
    return limits;
  }

  // Searches on frozen steps, and again on new ones for as long as the schedule has outgrown them.
  //
  // A short stretch of the schedule moves the objective by less than its rounding, but still shows in the gradient.
  // With `by_gradient`, changes of the objective are therefore taken from the gradient, by the trapezoid rule.
  Candidate polish(Candidate candidate, double tolerance, size_t evaluations, bool by_gradient = false) {
    Vector& values = candidate.knots.values;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::clamp(values[i], 0.0, options_.controls[i % width_].highest);
    for (int pass = 0, retreats = 0; pass < 6; ++pass) {
      Sweep sweep = sweep_for(candidate.knots);
      Minimum first;  // Taken to scale the coordinates, and then the search's own first evaluation.
      if (candidate.hamiltonian == 0 || pass > 0) {
        first.gradient.resize(values.size());
        first.value = sweep.evaluate(values, first.gradient);
        if (first.value == inf) {
          if (++retreats > 12) return {};
          scale(values, 0.6);
          --pass;
          continue;
        }
        candidate.hamiltonian = sweep.hamiltonian();
      }
      const Coordinates z(options_.controls, candidate.knots, std::max(candidate.hamiltonian, 0.3 / end_),
                          updates(sweep));
      const Vector before = values;
      Minimum anchor;
      const auto f = [&](View x, Span gradient) {
        for (size_t i = 0; i < x.size(); ++i) values[i] = z.control(i, x[i]);
        const bool is_known = first.value < inf && distance_l1(values, before) <= 1e-14 * sum(before);
        if (is_known) std::ranges::copy(first.gradient, gradient.begin());
        const double value = is_known ? std::exchange(first.value, inf) : sweep.evaluate(values, gradient);
        for (size_t i = 0; i < x.size(); ++i) gradient[i] *= z.slope(i, values[i]);
        if (!by_gradient || value == inf) return value;
        double smooth = anchor.at.empty() ? value : anchor.value;
        for (size_t i = 0; i < anchor.at.size(); ++i)
          smooth += (gradient[i] + anchor.gradient[i]) * (x[i] - anchor.at[i]) / 2;
        if (std::abs(smooth - value) > options_.tolerance + 10 * options_.floor / std::exp(value)) smooth = value;
        if (smooth < anchor.value) anchor = {{x.begin(), x.end()}, smooth, {gradient.begin(), gradient.end()}};
        return smooth;
      };
      Vector start(values.size());
      for (size_t i = 0; i < start.size(); ++i) start[i] = z.of(i, values[i]);
      const auto allowed =
          static_cast<size_t>(std::clamp<double>((work_limit - spent_) / 3 / sweep.cost(), 10, evaluations));
      const Vector limits = bearable(sweep, values);
      Vector low = z.low;
      Vector high = z.high;
      // A rate that an early, long step has cut to nothing hardly comes back, since its logarithm then has no slope.
      const double least_share = anneals_early_ ? 0.1 : 0;
      for (size_t i = 0; i < start.size(); ++i) {
        (options_.controls[i % width_].approaches_one ? low : high)[i] = z.of(i, limits[i]);
        if (anneals_early_) low[i] = z.of(i, least_share * values[i]);
      }
      const Minimum minimum = minimise_smooth(f, start, low, high, tolerance, allowed);
      spent_ += minimum.evaluations * sweep.cost();
      gradients_ += minimum.evaluations;
      bool has_outgrown = false;
      for (size_t i = 0; i < start.size(); ++i) {
        values[i] = z.control(i, minimum.at[i]);
        const double neighbour =
            std::max({before[i], before[i < width_ ? i : i - width_], 0.02 * options_.controls[i % width_].typical});
        has_outgrown = has_outgrown || (values[i] > 1.6 * neighbour && !system_.is_discrete()) ||
                       values[i] > 0.999 * limits[i] || values[i] < 1.001 * least_share * before[i];
      }
      candidate.value = minimum.value;
      candidate.hamiltonian = minimum.value < inf ? sweep.hamiltonian() : 0;
      candidate.residual = minimum.value < inf ? max_abs(z.residual(minimum)) : inf;
      candidate.mesh = sweep.mesh();
      candidate.is_exhausted = minimum.evaluations >= allowed;
      if (minimum.value < inf && !has_outgrown) return candidate;
    }
    // It may owe its value to steps that are too long for it.
    candidate.value = sweep_for(candidate.knots).first_value(candidate.knots);
    return candidate;
  }

  OptimalSchedule certify(const Candidate& best, View times, bool settled) {
    Sweep sweep(system_, best.knots, end_, times, system_.is_discrete() ? 0 : search_fineness, options_.floor,
                observer_);
    const Vector& values = best.knots.values;
    Minimum point{Vector(values.size()), 0, Vector(values.size())};
    point.value = sweep.evaluate(values, point.gradient);
    if (point.value == inf) throw SolverError("the schedule found diverges on finer steps; lower `highest`");
    const Coordinates z(options_.controls, best.knots, std::max(sweep.hamiltonian(), 1e-3 / end_), updates(sweep));
    for (size_t i = 0; i < values.size(); ++i) {
      point.at[i] = z.of(i, values[i]);
      point.gradient[i] *= z.slope(i, values[i]);
    }
    OptimalSchedule found{best.knots, std::exp(best.value), sweep.costates(), z.residual(point)};
    const double promised = square(norm(projected_gradient(point, z.low, z.high))) / 2;
    double weights = 0;
    for (size_t i = 0; i < values.size(); ++i) weights += square(z.weight(i));
    found.optimality = 2 * std::sqrt(2 * promised / weights);
    found.has_converged = settled || promised < 5 * options_.tolerance;
    found.gradients = gradients_;
    return found;
  }

  ControlledSystem& system_;
  const ScheduleOptions& options_;
  size_t width_;
  double begin_;
  double end_;
  double share_;  ///< Of the usual length of steps; 0 for a discrete system's own.
  double progress_ = 0;
  Observer observer_;
  double spent_ = 0;
  size_t gradients_ = 0;
  bool anneals_early_ = false;
};

}  // namespace

OptimalSchedule find_schedule(ControlledSystem& system, View times, const ScheduleOptions& options,
                              const Observer& observer, bool may_stride) {
  const FlushSubnormals flush;
  return Search(system, times.back(), options, observer, may_stride).run(times);
}

}  // namespace sgdcast
