#include "committee/friction.hpp"

namespace sgdcast {

FrictionDynamics::FrictionDynamics(const Committee& model, const Rule& rule, Vector start, CommitteeControls controls)
    : CommitteeDynamics(model, rule, std::move(start), controls),
      wide_averaging_(make_averaging(model, model.students)),
      wide_(model.fields() + model.students),
      on_wide_(wide_),
      averages_(model.students, wide_.signs.size()),
      on_averages_(averages_) {
  model.unpack(start_, wide_.covariance, wide_.signs);
  for (size_t k = 0; k < overlaps_.size(); ++k) entries_.push_back({k, overlaps_[k].row, overlaps_[k].column});
  for (size_t b = model.fields(); b < wide_.signs.size(); ++b) {
    for (size_t a = 0; a <= b; ++a) {
      entries_.push_back({start_.size(), a, b});
      start_.push_back(0);
    }
  }
}

void FrictionDynamics::fill_fields(double time, View state, View controls) {
  prepare(time, state, controls);
  std::ranges::copy(at_.signs, wide_.signs.begin());
  for (const auto [at, a, b] : entries_) wide_.covariance(a, b) = wide_.covariance(b, a) = state[at];
}

void FrictionDynamics::rhs(double time, View state, View controls, Span rate) {
  fill_fields(time, state, controls);
  std::ranges::fill(rate, 0);
  if (is_at_rest(state)) return;
  wide_averaging_->evaluate(wide_, averages_, nullptr, nullptr);
  const size_t first = model_.fields();
  const double friction = rule_.friction;
  const auto term = [&](size_t a, size_t x) {
    if (a < first) return a < model_.students ? wide_.covariance(first + a, x) : 0;
    return friction * (gains_[a - first] * averages_.pull(a - first, x) - wide_.covariance(a, x));
  };
  for (const auto [at, a, b] : entries_) {
    rate[at] = term(a, b) + term(b, a);
    if (a >= first)
      rate[at] += square(friction) * gains_[a - first] * gains_[b - first] * averages_.scatter(a - first, b - first);
  }
}

void FrictionDynamics::pull_back(double time, View state, View controls, View costate, Span by_state,
                                 Span by_controls) {
  if (pulls_back_rest(state, by_state, by_controls)) return;
  fill_fields(time, state, controls);
  const size_t first = model_.fields();
  const double friction = rule_.friction;
  for (Vector* each : {&on_wide_.covariance.values, &on_wide_.signs, &on_averages_.pull.values, &on_gains_})
    std::ranges::fill(*each, 0);
  for (const auto [at, a, b] : entries_) {
    for (const auto& [own, x] : {std::pair(a, b), std::pair(b, a)}) {
      if (own < model_.students) on_wide_.covariance(first + own, x) += costate[at];
      if (own < first) continue;
      on_wide_.covariance(own, x) -= friction * costate[at];
      on_averages_.pull(own - first, x) += friction * gains_[own - first] * costate[at];
    }
    if (a >= first)
      on_averages_.scatter(a - first, b - first) =
          square(friction) * gains_[a - first] * gains_[b - first] * costate[at];
  }
  wide_averaging_->evaluate(wide_, averages_, &on_averages_, &on_wide_);
  for (const auto [at, a, b] : entries_) {
    by_state[at] = on_wide_.covariance(a, b) + (a == b ? 0 : on_wide_.covariance(b, a));
    for (const auto& [own, x] : {std::pair(a, b), std::pair(b, a)}) {
      if (own < first) continue;
      const double noise = a < first ? 0 : friction * gains_[x - first] * averages_.scatter(a - first, b - first);
      on_gains_[own - first] += friction * costate[at] * (averages_.pull(own - first, x) + noise);
    }
  }
  pull_back_gains(on_wide_.signs, by_state, by_controls);
}

std::unique_ptr<CommitteeDynamics> make_dynamics(const Committee& model, const Rule& rule, const Vector& start,
                                                 CommitteeControls controls) {
  if (rule.friction > 0) return std::make_unique<FrictionDynamics>(model, rule, start, controls);
  return std::make_unique<CommitteeDynamics>(model, rule, start, controls);
}

}  // namespace sgdcast
