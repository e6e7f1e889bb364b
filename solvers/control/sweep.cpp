#include "control/sweep.hpp"

#include <utility>

namespace sgdcast {

Sweep::Sweep(ControlledSystem& system, Function function, const Knots& knots, double end, View stops, Spacing spacing,
             const Observer& observer)
    : system_(system),
      function_(std::move(function)),
      observer_(observer),
      times_(knots.times),
      width_(knots.values.size() / knots.times.size()),
      is_discrete_(system.is_discrete()),
      start_(system.initial_state()),
      controls_(width_),
      by_controls_(width_),
      rate_(start_.size()),
      sum_(rate_),
      costate_(rate_),
      seed_(rate_),
      move_(rate_),
      earlier_(rate_),
      peaks_(rate_) {
  choose_steps(knots, end, stops, spacing);
}

// The weights of a stride sum polynomials up to the third degree exactly, and tend to the classical ones as it grows.
SGDCAST_INLINE Sweep::Step Sweep::step_at(size_t step) const {
  const double from = time(step);
  const double h = time(step + 1) - from;
  if (!is_discrete_) {
    const Scheme& scheme = schemes[schemes_.empty() ? 0 : schemes_[step]];
    const Piece piece{from, time(step + 1)};
    Step rule{4};
    for (size_t s = 0; s < 4; ++s) {
      rule.offsets[s] = h * scheme.offsets[s];
      rule.weights[s] = h * scheme.weights[s];
      rule.times[s] = s % 3 == 0 ? piece.inside(from + rule.offsets[s]) : from + rule.offsets[s];
    }
    return rule;
  }
  if (h == 1) return {1, {from + 1}, {}, {1}};
  const double sixth = h / (h - 1) / 6;
  return {4,
          {from + 1, from + (h + 1) / 2, from + (h + 1) / 2, from + h},
          {0, (h - 1) / 2, (h - 1) / 2, h - 1},
          {(h + 1) * sixth, 2 * (h + 1) * sixth, 2 * (h - 5) * sixth, (h + 1) * sixth}};
}

double Sweep::last_value() { return all_finite(last_) ? or_inf(function_(last_, costate_)) : inf; }

Sweep::Visitor Sweep::record_costates(View times, Matrix& costates) const {
  costates = Matrix(times.size(), std::min(start_.size(), widest_record));
  return [this, times, &costates, left = times.size()](size_t node, View /*state*/, View costate) mutable {
    for (; left > 0 && times[left - 1] >= time(node) * (1 - 1e-12); --left)
      std::copy_n(costate.begin(), costates.columns, costates.row(left - 1).begin());
  };
}

SGDCAST_INLINE void Sweep::set_controls(View values, Place place) {
  for (size_t c = 0, k = place.knot * width_; c < width_; ++c, ++k) {
    controls_[c] = place.share == 0 ? values[k] : (1 - place.share) * values[k] + place.share * values[k + width_];
  }
}

RadauStep Sweep::radau_step(Piece piece, View values) {
  RadauStep step{system_, piece.to - piece.from};
  for (size_t s = 0; s < RadauStep::stages; ++s) {
    step.times[s] = piece.inside(piece.from + RadauStep::nodes[s] * step.length);
    set_controls(values, place(step.times[s]));
    step.controls[s] = controls_;
  }
  return step;
}

SGDCAST_INLINE void Sweep::add_gradient(Place at, View by_controls, Span gradient) const {
  for (size_t c = 0, k = at.knot * width_; c < width_; ++c, ++k) {
    gradient[k] += (1 - at.share) * by_controls[c];
    if (at.share > 0) gradient[k + width_] += at.share * by_controls[c];
  }
}

SGDCAST_INLINE const ChebyshevScheme* Sweep::chebyshev_at(size_t step) const {
  return schemes_.empty() || schemes_[step] < schemes.size() ? nullptr : &chebyshev_scheme(schemes_[step]);
}

// `sum_` keeps the first slope.
SGDCAST_INLINE void Sweep::chebyshev_forward(const ChebyshevScheme& scheme, Piece piece, View values, Span x,
                                             double* record) {
  const size_t n = x.size();
  const double h = piece.to - piece.from;
  for (size_t s = 0; s < scheme.stages.size(); ++s) {
    const auto [offset, last, earlier, slope, first] = scheme.stages[s];
    const double t = piece.inside(piece.from + offset * h);
    set_controls(values, place(t));
    system_.rhs(t, {record + s * n, n}, controls_, s == 0 ? sum_ : rate_);
    double* next = s + 1 < scheme.stages.size() ? record + (s + 1) * n : x.data();
    if (s == 0) {
      for (size_t i = 0; i < n; ++i) {
        move_[i] = 0;
        earlier_[i] = h * slope * sum_[i];
      }
    } else {
      for (size_t i = 0; i < n; ++i)
        earlier_[i] = (last * move_[i] + earlier * earlier_[i] + h * first * sum_[i]) + h * slope * rate_[i];
    }
    move_.swap(earlier_);
    for (size_t i = 0; i < n; ++i) next[i] = record[i] + move_[i];
  }
}

// `move_` and `earlier_` are the derivatives by the last two moves, and `sum_` that by the first slope.
SGDCAST_INLINE void Sweep::chebyshev_backward(const ChebyshevScheme& scheme, Piece piece, View values,
                                              const double* record, Span gradient) {
  const size_t n = costate_.size();
  const double h = piece.to - piece.from;
  for (size_t i = 0; i < n; ++i) {
    move_[i] = costate_[i];
    earlier_[i] = sum_[i] = 0;
  }
  for (size_t s = scheme.stages.size(); s-- > 0;) {
    const auto [offset, last, earlier, slope, first] = scheme.stages[s];
    const double t = piece.inside(piece.from + offset * h);
    const Place at = place(t);
    set_controls(values, at);
    for (size_t i = 0; i < n; ++i) seed_[i] = h * slope * move_[i] + (s == 0 ? sum_[i] : 0);
    system_.pull_back(t, {record + s * n, n}, controls_, seed_, rate_, by_controls_);
    add_gradient(at, by_controls_, gradient);
    for (size_t i = 0; i < n; ++i) {
      const double own = move_[i];
      move_[i] = (earlier_[i] + last * own) + rate_[i];
      earlier_[i] = earlier * own;
      sum_[i] += h * first * own;
      costate_[i] += rate_[i];
    }
  }
}

// Records the state at each stage.
double Sweep::step_forward(size_t step, View values, Span x, double* record) {
  const size_t n = x.size();
  const ChebyshevScheme* chebyshev = chebyshev_at(step);
  const Step rule = chebyshev != nullptr ? Step{chebyshev->stages.size()} : step_at(step);
  const double evaluations = is_implicit_ ? RadauStep::evaluations(system_, n) / 2.5 : rule.stages;
  work_ += evaluations * system_.cost();
  if (work_ > 2e7) {
    work_ = 0;
    poll(observer_, 0);
  }
  std::ranges::copy(x, record);
  if (is_implicit_) {
    radau_step({time(step), time(step + 1)}, values).solve(x, {record + n, RadauStep::stages * n});
    std::copy_n(record + RadauStep::stages * n, n, x.begin());
    return evaluations;
  }
  if (chebyshev != nullptr) {
    chebyshev_forward(*chebyshev, {time(step), time(step + 1)}, values, x, record);
    return evaluations;
  }
  for (size_t s = 0; s < rule.stages; ++s) {
    const double t = rule.times[s];
    if (s == 0 || t != rule.times[s - 1]) set_controls(values, place(t));
    system_.rhs(t, {record + s * n, n}, controls_, rate_);
    if (s + 1 < rule.stages) {
      for (size_t i = 0; i < n; ++i) record[(s + 1) * n + i] = record[i] + rule.offsets[s + 1] * rate_[i];
    }
    // The stages are summed before they meet the state, which is far larger near a fixed point.
    for (size_t i = 0; i < n; ++i) sum_[i] = (s == 0 ? 0 : sum_[i]) + rule.weights[s] * rate_[i];
  }
  for (size_t i = 0; i < n; ++i) x[i] += sum_[i];
  return evaluations;
}

void Sweep::step_backward(size_t step, View values, const double* record, Span gradient) {
  const size_t n = costate_.size();
  if (is_implicit_) {
    const RadauStep implicit = radau_step({time(step), time(step + 1)}, values);
    const auto by_controls = implicit.pull_back({record + n, RadauStep::stages * n}, costate_);
    for (size_t s = 0; s < RadauStep::stages; ++s) add_gradient(place(implicit.times[s]), by_controls[s], gradient);
    return;
  }
  if (const ChebyshevScheme* chebyshev = chebyshev_at(step))
    return chebyshev_backward(*chebyshev, {time(step), time(step + 1)}, values, record, gradient);
  const Step rule = step_at(step);
  for (size_t s = rule.stages; s-- > 0;) {
    const double t = rule.times[s];
    const Place at = place(t);
    set_controls(values, at);
    for (size_t i = 0; i < n && rule.stages > 1; ++i)
      seed_[i] = rule.weights[s] * costate_[i] + (s == 3 ? 0 : rule.offsets[s + 1] * rate_[i]);
    system_.pull_back(t, {record + s * n, n}, controls_, rule.stages == 1 ? costate_ : seed_, rate_, by_controls_);
    for (size_t i = 0; i < n; ++i) sum_[i] = (s + 1 == rule.stages ? 0 : sum_[i]) + rate_[i];
    add_gradient(at, by_controls_, gradient);
  }
  for (size_t i = 0; i < n; ++i) costate_[i] += sum_[i];
}

double Sweep::evaluate(View values, Span gradient, const Visitor& visit, double ceiling) {
  if (has_diverged_) return inf;
  const size_t n = start_.size();
  const size_t widest = n * (schemes_.empty() ? stages(0) : std::max<size_t>(4, std::ranges::max(schemes_)));
  const size_t segment = gradient.empty() ? 1
                         : steps_ * widest <= largest_record
                             ? steps_
                             : std::max(largest_record / 2 / widest, ceil_size(std::sqrt(1.0 * steps_ * n / widest)));
  Vector checkpoints;
  Vector x = start_;
  size_t filled = 0;  // Of the records.
  const auto advance = [&](size_t step) {
    if (step % segment == 0) filled = 0;
    if (records_.size() < filled + widest) records_.resize(segment * widest);
    step_forward(step, values, x, &records_[filled]);
    filled += stages(step) * n;
  };
  if (segment == steps_ && std::ranges::equal(values, recorded_)) {
    checkpoints = std::exchange(x, last_);
    filled = records_.size();
  } else {
    for (size_t step = 0; step < steps_ && std::isfinite(x[0]); ++step) {
      if (step % segment == 0 && !gradient.empty()) append(checkpoints, x);
      advance(step);
    }
  }
  recorded_.clear();
  if (!std::isfinite(x[0])) return inf;
  last_ = x;
  const double value = last_value();
  if (value >= ceiling || gradient.empty()) return value;

  std::ranges::fill(gradient, 0);
  activity_.assign(times_.size(), 0);
  Vector later = x;
  for (size_t part = checkpoints.size() / n; part-- > 0;) {
    const size_t first = part * segment;
    const size_t last = std::min(first + segment, steps_);
    if (last < steps_) {
      std::copy_n(&checkpoints[part * n], n, x.begin());
      for (size_t step = first; step < last; ++step) advance(step);
    }
    for (size_t step = last; step-- > first;) {
      filled -= stages(step) * n;
      const double* record = &records_[filled];
      if (visit) visit(step + 1, later, costate_);
      double change = 0;
      for (size_t i = 0; i < n; ++i) change += costate_[i] * (std::exchange(later[i], record[i]) - record[i]);
      activity_[place((time(step) + time(step + 1)) / 2).knot] += std::abs(change);
      step_backward(step, values, record, gradient);
    }
  }
  if (visit) visit(0, start_, costate_);
  return all_finite(gradient) ? value : inf;
}

}  // namespace sgdcast
