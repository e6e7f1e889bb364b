#include "committee/dynamics.hpp"

#include <utility>

namespace sgdcast {
namespace {

using Rates = CommitteeControls::Rates;

double checked(double value, const char* key) {
  if (!(value >= 0 && value < inf)) throw InputError(key, "it must be finite and not negative at every time");
  return value;
}

}  // namespace

CommitteeDynamics::CommitteeDynamics(const Committee& model, Rule rule, Vector start, CommitteeControls controls)
    : model_(model),
      rule_(std::move(rule)),
      start_(std::move(start)),
      controls_(controls),
      has_constant_decay_(rule_.weight_decay->is_constant()),
      averaging_(make_averaging(model)),
      at_(model.fields()),
      back_(model.fields()),
      values_(model.students, model.fields()),
      weights_(values_),
      rates_(model.students),
      gains_(rates_),
      on_gains_(rates_),
      boost_(1 / (1 - rule_.momentum->at(0))),
      decay_(rule_.weight_decay->at(0)),
      overlaps_(model.weight_index(0)) {
  model.unpack(Vector(model.dimension()), at_.covariance, at_.signs);
  for (size_t i = 0; i < model.students; ++i) {
    for (size_t b = i; b < model.fields(); ++b) {
      overlaps_[b < model.students ? model.q_index(i, b) : model.r_index(i, b - model.students)] = {
          i, b, i * model.fields() + b, b * model.fields() + i};
    }
  }
}

// Steps that are too long can overshoot to a negative error or length, which a search must not take for a good student.
double CommitteeDynamics::objective(View state, Span gradient) {
  std::ranges::fill(gradient, 0);
  const double error = model_.signed_error(state, gradient);
  for (size_t i = 0; i < model_.students; ++i) {
    if (state[model_.q_index(i, i)] < -1e-6) return inf;
  }
  return error < -1e-6 ? inf : std::max(error, 0.0);
}

double CommitteeDynamics::evaluation_cost(const Committee& model) {
  const double terms = model.students * (model.students + 1.0) * square(model.fields() + 1.0) / 4;
  return 300 + terms * (model.activation == Activation::relu  ? (model.fields() > 4 ? 1500 : 300)
                        : model.activation == Activation::erf ? 15
                                                              : 0.1);
}

OdeSystem CommitteeDynamics::shape(double end, double tolerance) const {
  OdeSystem system{.breakpoints = merge_times(rule_.rate->breakpoints(0, end), rule_.weight_decay->breakpoints(0, end)),
                   .magnitude =
                       [this, tolerance](View x) {
                         // The rectified averages lose digits as the fields become parallel, and then small overlaps
                         // cannot have them all.
                         const double rounding =
                             model_.activation != Activation::relu
                                 ? 0
                                 : 1e-16 / std::max(model_.generalization_error(x), model_.precision_floor());
                         return std::max(1e-6 * max_abs(x), rounding / tolerance);
                       },
                   .largest_error =
                       [this, tolerance](View x) {
                         return std::max(1e3 * tolerance * model_.generalization_error(x),
                                         model_.precision_floor() / (model_.activation == Activation::relu ? 5 : 250));
                       }};
  for (const SchedulePtr& rate : rule_.unit_rates)
    system.breakpoints = merge_times(system.breakpoints, rate->breakpoints(0, end));
  return system;
}

void CommitteeDynamics::prepare(double time, View state, View controls) {
  for (size_t k = 0; k < overlaps_.size(); ++k)
    at_.covariance.values[overlaps_[k].upper] = at_.covariance.values[overlaps_[k].lower] = state[k];
  const bool follows_shared = controls_.rates == Rates::none && rule_.unit_rates.empty();
  const double shared = follows_shared ? checked(rule_.rate->at(time), "rule.learning_rate") : 0;
  for (size_t i = 0; i < rates_.size(); ++i) {
    if (controls_.rates != Rates::none) {
      rates_[i] = controls[controls_.rates == Rates::each ? i : 0];
    } else {
      rates_[i] = follows_shared ? shared : checked(rule_.unit_rates[i]->at(time), "rule.learning_rate");
    }
    at_.signs[i] = -state[overlaps_.size() + i];
    gains_[i] = -boost_ * rates_[i] * at_.signs[i];
  }
  if (controls_.weight_decay) {
    decay_ = controls.back();
  } else if (!has_constant_decay_) {
    decay_ = checked(rule_.weight_decay->at(time), "rule.weight_decay");
  }
}

// At the perfect student the rectified averages are all rounding, on which an integrator would crawl.
bool CommitteeDynamics::may_rest() const {
  return model_.activation == Activation::relu && model_.noise_variance == 0 && decay_ == 0;
}

void CommitteeDynamics::watch_for_stall(double time, View state) {
  if (std::min(time, stall_.latest) > stall_.from + 10) stall_ = {time, time};
  stall_.retreats += time < std::exchange(stall_.latest, time) ? 1 : 0;
  if (stall_.retreats < 100 || !may_rest()) return;
  const double error = model_.generalization_error(state);
  if (error < 1e4 * model_.precision_floor()) floor_ = std::max(floor_, 4 * error);
}

void CommitteeDynamics::rhs(double time, View state, View controls, Span rate) {
  prepare(time, state, controls);
  if (is_at_rest(state)) return void(std::ranges::fill(rate, 0));
  averaging_->evaluate(at_, values_, nullptr, nullptr);
  const Vector& pull = values_.pull.values;
  const size_t first_q = model_.q_index(0, 0);
  for (size_t r = 0; r < first_q; ++r)
    rate[r] = gains_[overlaps_[r].row] * pull[overlaps_[r].upper] - decay_ * state[r];
  for (size_t q = first_q; q < overlaps_.size(); ++q) {
    const auto [i, k, upper, lower] = overlaps_[q];
    rate[q] = (gains_[i] * pull[upper] + gains_[k] * pull[lower]) + gains_[i] * gains_[k] * values_.scatter(i, k) -
              2 * decay_ * state[q];
  }
  for (size_t i = 0, w = overlaps_.size(); i < model_.students; ++i, ++w) {
    rate[w] = 0;
    for (size_t a = 0; rule_.output_rate != 0 && a < at_.signs.size(); ++a)
      rate[w] += rule_.output_rate * at_.signs[a] * output_product(model_.activation, at_, i, a, nullptr, 0);
  }
}

bool CommitteeDynamics::pulls_back_rest(View state, Span by_state, Span by_controls) const {
  if (!is_at_rest(state)) return false;
  std::ranges::fill(by_state, 0);
  std::ranges::fill(by_controls, 0);
  return true;
}

void CommitteeDynamics::pull_back_gains(View on_signs, Span by_state, Span by_controls) const {
  for (double& each : by_controls) each = 0;
  for (size_t i = 0; i < model_.students; ++i) {
    by_state[overlaps_.size() + i] = boost_ * on_gains_[i] * rates_[i] - on_signs[i];
    if (controls_.rates != Rates::none)
      by_controls[controls_.rates == Rates::each ? i : 0] -= boost_ * on_gains_[i] * at_.signs[i];
  }
}

void CommitteeDynamics::pull_back(double time, View state, View controls, View costate, Span by_state,
                                  Span by_controls) {
  if (pulls_back_rest(state, by_state, by_controls)) return;
  prepare(time, state, controls);
  const size_t first_q = model_.q_index(0, 0);
  const size_t first_weight = overlaps_.size();
  for (size_t r = 0; r < first_q; ++r) weights_.pull.values[overlaps_[r].upper] = gains_[overlaps_[r].row] * costate[r];
  for (size_t q = first_q; q < first_weight; ++q) {
    const auto [i, k, upper, lower] = overlaps_[q];
    weights_.pull.values[upper] = gains_[i] * costate[q];
    weights_.pull.values[lower] = (i == k ? 2 : 1) * gains_[k] * costate[q];
    weights_.scatter(i, k) = gains_[i] * gains_[k] * costate[q];
    on_gains_[i] = 0;
  }
  back_.clear();
  averaging_->evaluate(at_, values_, &weights_, &back_);

  const Vector& pull = values_.pull.values;
  for (size_t r = 0; r < first_q; ++r) on_gains_[overlaps_[r].row] += costate[r] * pull[overlaps_[r].upper];
  for (size_t q = first_q; q < first_weight; ++q) {
    const auto [i, k, upper, lower] = overlaps_[q];
    on_gains_[i] += costate[q] * (pull[upper] + gains_[k] * values_.scatter(i, k));
    on_gains_[k] += costate[q] * (pull[lower] + gains_[i] * values_.scatter(i, k));
  }
  for (size_t i = 0; rule_.output_rate != 0 && i < model_.students; ++i) {
    const double on_output = rule_.output_rate * costate[first_weight + i];
    for (size_t a = 0; a < at_.signs.size(); ++a)
      back_.signs[a] += on_output * output_product(model_.activation, at_, i, a, &back_, on_output * at_.signs[a]);
  }
  pull_back_gains(back_.signs, by_state, by_controls);
  for (size_t k = 0; k < first_weight; ++k) {
    const auto [i, b, upper, lower] = overlaps_[k];
    by_state[k] = back_.covariance.values[upper] + (i == b ? 0 : back_.covariance.values[lower]);
  }
  for (size_t k = 0; k < first_weight && (decay_ != 0 || controls_.weight_decay); ++k) {
    const double power = k < first_q ? 1 : 2;
    by_state[k] -= power * decay_ * costate[k];
    if (controls_.weight_decay) by_controls.back() -= power * costate[k] * state[k];
  }
}

}  // namespace sgdcast
