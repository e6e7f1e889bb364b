#include "control/optimise.hpp"

#include <utility>

#include "control/minimise.hpp"
#include "core/scalar_search.hpp"

namespace sgdcast {
namespace {

constexpr size_t first_knots = 17;
constexpr size_t most_knots = 2100;
constexpr double work_limit = 1e12;
constexpr double search_fineness = 1.7;  // Runge-Kutta is stable up to 2.78.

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
  Search(ControlledSystem& system, double end, const ScheduleOptions& options, const Observer& observer)
      : system_(system),
        options_(options),
        width_(options.controls.size()),
        begin_(system.is_discrete() ? 1 : 0),
        end_(end),
        observer_([this, &observer](double) { return goes_on(observer, progress_); }) {}

  OptimalSchedule run(View times) {
    Candidate best;
    for (const Knots& guess : guesses()) {
      Candidate own = polish({guess}, 100 * options_.tolerance, 40);
      if (own.value < best.value) best = std::move(own);
    }
    if (best.value == inf) throw SolverError("every first guess diverged; lower question.max_rate");
    bool settled = false;
    for (size_t count = 2 * first_knots - 1, round = 1; !settled && count < 2 * most_knots && spent_ < work_limit;
         count = 2 * count - 1, ++round) {
      progress_ = 1 - std::pow(0.7, round);
      const double before = best.value;
      Candidate finer = best;
      finer.knots =
          resampled(best.knots, best.knots.times.size() > count ? best.knots.times
                                                                : placed_knots(best, std::min(count, most_knots)));
      finer = polish(std::move(finer), options_.tolerance / 4, 400);
      // Halving the spacing cuts a smooth schedule's loss sixteenfold, so the next round would gain far less than this.
      settled = before - finer.value < 8 * options_.tolerance && !finer.is_exhausted &&
                (round > 1 || system_.is_discrete() || before - finer.value < options_.tolerance);
      if (finer.value < before + 0.05) best = std::move(finer);
    }
    if (!system_.is_discrete() && best.residual >= 0.02 && spent_ <= work_limit / 10) {
      Candidate sharper = polish(best, 1e-7, 16, true);
      if (sharper.value < best.value + options_.tolerance + 10 * options_.floor / std::exp(best.value))
        best = std::move(sharper);
    }
    return certify(best, times, settled);
  }

 private:
  std::vector<Knots> guesses() const {
    std::vector<Knots> all;
    const Vector times = placed_knots({}, first_knots);
    for (const double factor : {1.0, 0.2}) {
      if (!options_.uses_typical_starts) break;
      Knots& knots = all.emplace_back(Knots{times});
      for (const double t : times) {  // The low start also decays, as the optimum does once noise matters.
        for (const Control& control : options_.controls)
          knots.values.push_back(control.typical * factor * (factor < 1 ? 1.05 - t / end_ : 1));
      }
    }
    for (const Knots& guess : options_.guesses)
      all.push_back(
          resampled(guess, guess.times.size() > times.size() && guess.times.back() == end_ && guess.times[0] == begin_
                               ? guess.times
                               : times));
    return all;
  }

  Knots resampled(const Knots& knots, const Vector& times) const {
    Knots other{times, Vector(times.size() * width_)};
    for (size_t k = 0; k < times.size(); ++k)
      controls_at(knots, times[k], Span(other.values).subspan(k * width_, width_));
    return other;
  }

  // Knots share out a measure that is part even, part logarithmic towards both ends, and, once there is a schedule,
  // part where it acts and part where it bends.
  Vector placed_knots(const Candidate& last, size_t count) const {
    if (system_.is_discrete() && end_ <= count) count = static_cast<size_t>(end_);
    if (count == 1) return {end_};
    const Vector& old = last.knots.times;
    const double layer = system_.is_discrete() ? 1
                         : last.mesh.empty()   ? end_ / 100
                                               : std::min(2 * last.mesh[1], end_ / 20);
    Vector acting(old.size());
    Vector bending(old.size());
    for (size_t k = 1; k < old.size(); ++k) {
      const auto value = [&](size_t at) {
        return last.knots.values[at * width_] + 1e-3 * options_.controls[0].typical * std::min(1.0, 100 / end_);
      };
      const auto slope = [&](size_t at) { return (value(at) - value(at - 1)) / (old[at] - old[at - 1]); };
      const double h = old[k] - old[k - 1];
      const double kink = std::abs(slope(k) - slope(std::max<size_t>(k - 1, 1))) +
                          std::abs(slope(std::min(k + 1, old.size() - 1)) - slope(k));
      acting[k] = acting[k - 1] + h * (value(k) + value(k - 1));
      bending[k] = bending[k - 1] + std::pow(h, 0.6) * std::pow(kink / (value(k) + value(k - 1)), 0.4) + 1e-12;
    }
    const SchedulePtr acted = old.size() > 1 ? piecewise_linear(old, acting) : nullptr;
    const SchedulePtr bent = old.size() > 1 ? piecewise_linear(old, bending) : nullptr;
    const auto measure = [&](double t) {
      const double from_start = std::log1p((t - begin_) / layer);
      const double plain = (t - begin_) / (end_ - begin_) + (0.6 * from_start - 0.4 * std::log1p((end_ - t) / layer)) /
                                                                std::log1p(end_ / layer) *
                                                                (system_.is_discrete() ? 2 : 0.7);
      return acted ? plain + 0.5 * acted->at(t) / acting.back() + 2 * bent->at(t) / bending.back() : plain;
    };
    Vector times{begin_};
    for (size_t k = 1; k + 1 < count; ++k) {
      const double goal = measure(begin_) + (measure(end_) - measure(begin_)) * k / (count - 1);
      double t = find_root([&](double x) { return measure(x) - goal; }, begin_, end_, 24);
      if (system_.is_discrete()) t = std::min(std::max(std::round(t), times.back() + 1), end_ - (count - 1 - k));
      if (t > times.back() && t < end_) times.push_back(t);
    }
    times.push_back(end_);
    return times;
  }

  // Searches on frozen steps, and again on new ones for as long as the schedule has outgrown them.
  //
  // A short stretch of the schedule moves the objective by less than its rounding, but still shows in the gradient.
  // With `by_gradient`, changes of the objective are therefore taken from the gradient, by the trapezoid rule.
  Candidate polish(Candidate candidate, double tolerance, size_t evaluations, bool by_gradient = false) {
    Vector& values = candidate.knots.values;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = std::clamp(values[i], 0.0, options_.controls[i % width_].highest);
    for (int pass = 0, retreats = 0; pass < 4; ++pass) {
      Sweep sweep(system_, candidate.knots, end_, {}, search_fineness, options_.floor, observer_);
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
                          sweep.steps());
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
      const Minimum minimum = minimise_smooth(f, start, z.low, z.high, tolerance, allowed);
      spent_ += minimum.evaluations * sweep.cost();
      gradients_ += minimum.evaluations;
      double growth = 0;
      for (size_t i = 0; i < start.size(); ++i) {
        values[i] = z.control(i, minimum.at[i]);
        const double neighbour =
            std::max({before[i], before[i < width_ ? i : i - width_], 0.02 * options_.controls[i % width_].typical});
        growth = std::max(growth, values[i] / neighbour);
      }
      candidate.value = minimum.value;
      candidate.hamiltonian = minimum.value < inf ? sweep.hamiltonian() : 0;
      candidate.residual = minimum.value < inf ? max_abs(z.residual(minimum)) : inf;
      candidate.mesh = sweep.mesh();
      candidate.is_exhausted = minimum.evaluations >= allowed;
      if (minimum.value < inf && (system_.is_discrete() || growth < 1.6)) return candidate;
    }
    // It may owe its value to steps that are too long for it.
    candidate.value =
        Sweep(system_, candidate.knots, end_, {}, search_fineness, options_.floor, observer_).evaluate(values, {});
    return candidate;
  }

  OptimalSchedule certify(const Candidate& best, View times, bool settled) {
    Sweep sweep(system_, best.knots, end_, times, search_fineness, options_.floor, observer_);
    const Vector& values = best.knots.values;
    Minimum point{Vector(values.size()), 0, Vector(values.size())};
    point.value = sweep.evaluate(values, point.gradient);
    if (point.value == inf) throw SolverError("the schedule found diverges on finer steps; lower question.max_rate");
    const Coordinates z(options_.controls, best.knots, std::max(sweep.hamiltonian(), 1e-3 / end_), sweep.steps());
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
  double progress_ = 0;
  Observer observer_;
  double spent_ = 0;
  size_t gradients_ = 0;
};

}  // namespace

OptimalSchedule find_schedule(ControlledSystem& system, View times, const ScheduleOptions& options,
                              const Observer& observer) {
  const FlushSubnormals flush;
  return Search(system, times.back(), options, observer).run(times);
}

}  // namespace sgdcast
