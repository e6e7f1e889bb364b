#include "linear/curves.hpp"

#include "linear/lumping.hpp"
#include "linear/stability.hpp"

namespace sgdcast {
namespace {

double iterates_at(const Rule& rule, double time) {
  return rule.average_after && time > *rule.average_after ? time - *rule.average_after + 1 : 0;
}

// What happens to the state at an instant, between updates.
void apply_events(const Rule& rule, const MomentRecursion& recursion, double time, Span state) {
  if (rule.anneal && rule.anneal->after == time) recursion.forget_step(state);
  if (rule.average_after == time) recursion.begin_averaging(state);
}

class Stepper {
 public:
  Stepper(const LinearProblem& problem, double end, const Observer& observer)
      : problem_(problem),
        recursion_(problem.noise, problem.rule, Closure::exact, problem.start.optimum),
        state_(recursion_.initial(problem.start)),
        change_(state_.size()),
        updates_(static_cast<size_t>(std::clamp(2e7 / recursion_.cost(), 1.0, 1024.0))),
        end_(end),
        observer_(observer) {
    apply_events(problem.rule, recursion_, 0, state_);
  }

  double time() const { return time_; }
  const Vector& state() const { return state_; }
  double cost() const { return recursion_.cost(); }
  LinearMeasures measure() const {
    return finished(recursion_.measure(state_, iterates_at(problem_.rule, time_), problem_.start.test), problem_.start);
  }

  void advance(double to) {
    const Rule& rule = problem_.rule;
    while (time_ < to) {
      if (is_frozen_) return void(time_ = to);
      poll(observer_, time_ / end_);
      const std::span updates(updates_.data(), static_cast<size_t>(std::min<double>(updates_.size(), to - time_)));
      rule.fill(time_ + 1, updates);
      for (const Update& update : updates) {
        recursion_.advance(update, state_, change_, rule.average_after && time_ >= *rule.average_after);
        apply_events(rule, recursion_, ++time_, state_);
      }
      is_frozen_ = std::ranges::none_of(state_, [](double x) { return std::isfinite(x); }) ||
                   (rule.is_constant() && !rule.average_after && has_settled());
    }
  }

  /// The curve at the given later times without stepping there; nothing if that would cost too many digits.
  std::optional<LinearCurve> leap(View times) {
    const Update update = problem_.rule.at(1);
    const size_t size = state_.size();
    const LinearMap step = [&](View x, Span y) {
      recursion_.change(update, x.first(size), y.first(size), false, x[size]);
      y[size] = 0;
      add_scaled(y, 1, x);
    };
    const auto observe = [&](View x) {
      const LinearMeasures measures = recursion_.measure(x, 0, problem_.start.test);
      Vector row{measures.mean_square, measures.excess_loss, measures.test_square};
      if (measures.mean.size() <= max_stored_components || !problem_.start.test.empty()) append(row, measures.mean);
      return row;
    };
    Vector homogeneous = state_;
    homogeneous.push_back(1);
    Vector spans(times.begin(), times.end());
    for (double& span : spans) span -= time_;
    const Vector now = observe(homogeneous);
    const Matrix rows = observe_powers(step, homogeneous, observe, spans, observer_);
    LinearCurve curve;
    for (size_t j = 0; j < rows.rows; ++j) {
      if (!(rows(j, 0) >= 1e-5 * now[0] && rows(j, 1) >= 1e-5 * now[1])) return std::nullopt;
      curve.push_back(finished({rows(j, 0), rows(j, 1), Vector(rows.row(j).begin() + 3, rows.row(j).end()), rows(j, 2),
                                problem_.noise->is_coupled()},
                               problem_.start));
    }
    return curve;
  }

 private:
  // It costs an update, so it is asked only now and then.
  bool has_settled() {
    if (time_ < checked_ + 64) return false;
    checked_ = time_;
    recursion_.change(updates_[0], state_, change_);
    for (size_t i = 0; i < state_.size(); ++i) {
      if (std::isfinite(state_[i]) && state_[i] + change_[i] != state_[i]) return false;
    }
    return true;
  }

  const LinearProblem& problem_;
  MomentRecursion recursion_;
  Vector state_;
  Vector change_;
  std::vector<Update> updates_;
  double time_ = 0;
  double checked_ = 0;
  double end_;
  bool is_frozen_ = false;
  const Observer& observer_;
};

}  // namespace

LinearMeasures finished(LinearMeasures measures, const ModeStart& start) {
  const auto settled = [](double value) { return std::isfinite(value) ? std::max(value, 0.0) : inf; };
  measures.mean_square = settled(measures.mean_square) + start.idle_variance;
  measures.excess_loss = settled(measures.excess_loss);
  const Vector& mean = measures.mean;
  for (size_t i = 0; i < start.test.rows; ++i)
    measures.test_square -=
        mean[i] * (measures.is_coupled ? dot(start.test.row(i), mean) : start.test(i, i) * mean[i]) / 2;
  if (mean.size() > max_stored_components && start.test.empty()) measures.mean = Vector();
  return measures;
}

bool can_leap(const Rule& rule) {
  return rule.is_constant() && !rule.has_momentum() && !rule.average_after && !rule.has_weight_decay();
}

LinearCurve exact_curve(const LinearProblem& problem, View times, const Observer& observer) {
  const FlushSubnormals flush;
  const std::optional<LinearProblem> fewer = problem.start.test.empty() && !problem.rule.has_weight_decay()
                                                 ? lump_slow_modes(problem, times.back(), observer)
                                                 : std::nullopt;
  Stepper stepper(fewer ? *fewer : problem, times.back(), observer);
  const auto pays = [&] {
    const double left = times.back() - stepper.time();
    return 3 * power_products(left) < left && left * stepper.cost() > 3e8;
  };
  const bool leaps = can_leap(problem.rule) && pays() &&
                     LinearStability(*problem.noise, SteadyRule::of(problem.rule)).is_stable(problem.rule.at(1).rate);
  double next_try = leaps ? 0 : inf;
  LinearCurve curve;
  try {
    while (curve.size() < times.size()) {
      if (stepper.time() >= next_try) {
        if (const auto rest = pays() ? stepper.leap(times.subspan(curve.size())) : std::nullopt) {
          curve.insert(curve.end(), rest->begin(), rest->end());
          break;
        }
        next_try = 2 * stepper.time() + power_products(times.back());
      }
      stepper.advance(std::min(next_try, times[curve.size()]));
      if (stepper.time() == times[curve.size()]) curve.push_back(stepper.measure());
    }
  } catch (const Interrupted&) {
    if (curve.empty()) throw;
  }
  for (size_t j = 0; fewer && j < curve.size(); ++j) curve[j].mean = Vector();
  return curve;
}

LinearCurve integrated_curve(const LinearProblem& problem, Closure closure, View times, const OdeOptions& options,
                             const Observer& observer) {
  const FlushSubnormals flush;
  const Rule& rule = problem.rule;
  MomentRecursion recursion(problem.noise, rule, closure);
  Vector state = recursion.initial(problem.start);
  Vector events;
  if (rule.anneal) events.push_back(rule.anneal->after);
  if (rule.average_after) events = merge_times(events, Vector{*rule.average_after});
  const OdeSystem system{.rhs =
                             [&](double t, View x, Span rate) {
                               recursion.change(rule.at_time(t), x, rate,
                                                rule.average_after && t > *rule.average_after);
                             },
                         .breakpoints = merge_times(rule.time_breakpoints(0, times.back()), events),
                         .magnitude = [&](View x) { return 1e-4 * max_abs(x.first(problem.noise->entries())); }};
  const auto integrator = make_integrator(system, state.size(), options);
  const Observer by_time = [&](double t) { return goes_on(observer, t / times.back()); };

  LinearCurve curve;
  double now = 0;
  bool bounded = true;
  try {
    for (const double stop : merge_times(times, events)) {
      if (stop > times.back()) break;
      bounded = bounded && integrator->advance(state, now, stop, by_time);
      now = stop;
      if (!bounded) std::ranges::fill(state, inf);
      apply_events(rule, recursion, now, state);
      if (now == times[curve.size()])
        curve.push_back(finished(recursion.measure(state, iterates_at(rule, now), problem.start.test), problem.start));
    }
  } catch (const Interrupted&) {
    if (curve.empty()) throw;
  }
  return curve;
}

LinearCurve asymptotic_curve(const LinearProblem& problem, View times, const Observer& observer) {
  const FlushSubnormals flush;
  const Anneal& anneal = *problem.rule.anneal;
  const GradientNoise& noise = *problem.noise;
  const auto modes = LinearStability(noise, SteadyRule::of(problem.rule)).annealed_modes(problem.rule.rate->at(1));
  Stepper search(problem, anneal.after, observer);
  LinearCurve curve;
  for (const double time : times) {
    search.advance(std::min(time, anneal.after));
    if (time <= anneal.after) {
      curve.push_back(search.measure());
      continue;
    }
    const double t0 = 1 + anneal.offset;
    const double t = time - anneal.after + anneal.offset;
    LinearMeasures measures{.mean = Vector(modes.size())};
    for (size_t i = 0; i < modes.size(); ++i) {
      const double second = modes[i].second_moment(search.state()[noise.diagonal_entry(i)], t0, t);
      measures.mean_square += second;
      measures.excess_loss += noise.eigenvalues()[i] * second / 2;
      if (!problem.start.test.empty()) measures.test_square += problem.start.test(i, i) * second / 2;
      measures.mean[i] = search.state()[noise.entries() + i] * std::pow(t0 / t, modes[i].power / 2);
    }
    curve.push_back(finished(std::move(measures), problem.start));
  }
  return curve;
}

}  // namespace sgdcast
