// The keys of [rule] that turn a gradient into a direction.
#include <fmt/format.h>

#include "filter/filter.hpp"
#include "problem/rule_keys.hpp"

namespace sgdcast {
namespace {

// The forms differ only if there is momentum.
bool has_form(const Section& section, std::string_view key, bool is_set, const Rule& rule) {
  if (is_set && (!section.has("momentum") || rule.momentum_kind != Momentum::scalar))
    section.fail(key, "it needs a rule.momentum that is a number or a formula");
  return is_set && rule.has_momentum();
}

void refuse_with_adaptive_momentum(const Section& section, std::string_view key, const Rule& rule) {
  if (rule.momentum_kind == Momentum::adaptive)
    section.fail(key, "adaptive momentum is defined for the bare gradient; use another momentum");
}

}  // namespace

void read_kind(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  const size_t kind = section.choice("kind", {"sgd", "adam", "adamw", "rmsprop", "sign", "conjugate_gradient"}, 0);
  rule.conjugate_gradient = kind == 5;
  if (!rule.conjugate_gradient) rule.optimiser = static_cast<Optimiser>(kind);
}

void read_filter_kind(const Section& section, Setup& setup) {
  setup.rule.filter.gain = static_cast<Gain>(section.choice("kind", {"sgd", "nlms", "sign_error", "rls"}, 0));
  if (setup.rule.filter.gain != Gain::recursive) return;
  setup.question.needs_rate = false;
  for (const char* key : {"learning_rate", "weight_decay"}) {
    if (section.has(key)) section.fail(key, "rls has no rate and no leak; remove it, and see rule.forgetting");
  }
  if (setup.model.dimension > filter::max_matrix_taps)
    section.fail("kind", fmt::format("rls takes up to {} taps", filter::max_matrix_taps));
}

void read_regularization(const Section& section, Setup& setup) {
  FilterForm& form = setup.rule.filter;
  if (form.gain != Gain::normalised && form.gain != Gain::recursive) return;
  const double power = setup.model.filter->input.autocorrelation(1)[0];
  form.regularization = form.gain == Gain::normalised
                            ? section.number("regularization", {0, 1e200}, 0.001 * setup.model.dimension * power)
                            : section.number("regularization", {1e-200, 1e200}, 0.01 * power);
}

void read_forgetting(const Section& section, Setup& setup) {
  FilterForm& form = setup.rule.filter;
  if (form.gain == Gain::recursive) form.forgetting = section.number("forgetting", Range::positive(1), 1);
}

void read_betas(const Section& section, Setup& setup) {
  if (!setup.rule.is_scaled()) return;
  Vector betas = setup.rule.optimiser == Optimiser::rmsprop ? Vector{0, 0.99} : Vector{0.9, 0.999};
  if (section.has("betas")) betas = section.numbers("betas", {0, 1}, 2);
  if (std::ranges::max(betas) == 1) section.fail("betas", "each must be below 1");
  section.record("betas", Node::list(betas));
  setup.rule.scaling = {betas[0], betas[1]};
}

void read_epsilon(const Section& section, Setup& setup) {
  if (setup.rule.is_scaled()) setup.rule.scaling.epsilon = section.number("epsilon", Range::positive(1e100), 1e-8);
}

void read_momentum(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (setup.model.units > 0) {  // Its equations know one fixed momentum.
    if (section.has("momentum")) rule.momentum = constant_schedule(section.number("momentum", {-0.999999, 0.999999}));
    return;
  }
  check_word(section, "momentum", {"optimal", "adaptive"});
  if (section.is("momentum", "optimal") || section.is("momentum", "adaptive")) {
    rule.momentum_kind = section.text("momentum") == "optimal" ? Momentum::optimal : Momentum::adaptive;
  } else if (section.has("momentum")) {
    rule.momentum = read_schedule(section, "momentum", setup, {-1, 1});
    if (rule.momentum->is_constant() && std::abs(rule.momentum->at(1)) == 1)
      section.fail("momentum", "a constant momentum must lie strictly between -1 and 1");
  } else {
    section.record("momentum", Node::of(0));
  }
}

void read_momentum_form(const Section& section, Setup& setup) {
  const bool is_buffer = section.has("momentum_form") && section.choice("momentum_form", {"step", "buffer"}) == 1;
  setup.rule.momentum_form.is_buffer = has_form(section, "momentum_form", is_buffer, setup.rule);
}

void read_nesterov(const Section& section, Setup& setup) {
  const bool nesterov = section.has("nesterov") && section.flag("nesterov", false);
  setup.rule.momentum_form.nesterov = has_form(section, "nesterov", nesterov, setup.rule);
}

// A switch that is off changes nothing, so it may stand under any rule.
void read_ramp(const Section& section, Setup& setup) {
  if (!setup.rule.has_momentum() && !section.has("momentum_ramp")) return;
  const bool ramps = section.flag("momentum_ramp", false);
  if (ramps && !section.has("momentum"))
    section.fail("momentum_ramp", "there is no momentum to ramp; set rule.momentum");
  setup.rule.ramp = ramps && setup.rule.has_momentum();
}

void read_cap(const Section& section, Setup& setup) {
  const bool adaptive = setup.rule.momentum_kind == Momentum::adaptive;
  if (adaptive || section.has("momentum_cap")) setup.rule.cap = section.flag("momentum_cap", false);
  if (setup.rule.cap && !adaptive) section.fail("momentum_cap", R"(only momentum = "adaptive" can be capped)");
}

void read_hessian(const Section& section, Setup& setup) {
  if (setup.rule.momentum_kind == Momentum::adaptive)
    setup.rule.full_hessian = section.choice("hessian", {"gauss_newton", "full"}, 0) == 1;
}

void read_friction(const Section& section, Setup& setup) {
  if (!section.has("friction")) return;
  Rule& rule = setup.rule;
  rule.friction = section.number("friction", {1e-6, 1e6});
  if (rule.has_momentum() || rule.has_weight_decay() || rule.output_rate != 0)
    section.fail("friction", "its equations take no momentum, weight_decay or output_rate beside it");
}

void read_clip_norm(const Section& section, Setup& setup) {
  if (!section.has("clip_norm")) return;
  setup.rule.clip_norm = section.number("clip_norm", Range::positive());
  refuse_with_adaptive_momentum(section, "clip_norm", setup.rule);
}

void read_weight_decay(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (!section.has("weight_decay") && rule.optimiser != Optimiser::adamw) return;
  rule.weight_decay = setup.model.counts_updates()
                          ? constant_schedule(section.number("weight_decay", continuous_rate, 0.01))
                          : read_schedule(section, "weight_decay", setup, continuous_rate);
  if (rule.has_weight_decay()) refuse_with_adaptive_momentum(section, "weight_decay", rule);
}

void read_precondition(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (section.has("precondition")) rule.precondition = section.choice("precondition", {"none", "inverse_hessian"}) == 1;
  if (rule.precondition && rule.momentum_kind != Momentum::scalar) {
    section.fail("precondition",
                 "optimal and adaptive momentum already stand in for the inverse Hessian; use one or the other");
  }
}

}  // namespace sgdcast
