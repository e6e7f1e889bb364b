// The table of the keys of [rule].
#include "problem/rule_keys.hpp"

namespace sgdcast {
namespace {

/// One thing that a key can ask for.
struct Form {
  Feature feature;
  std::string_view words;
  bool (*is_set)(const Rule&);
};

/// It is read if the model heeds its first form. Any value but the neutral one sets at least one form.
struct RuleKey {
  std::string_view key;
  void (*read)(const Section& rule, Setup& setup);
  std::array<Form, 4> forms;
  bool needs_sgd = false;

  std::string_view name() const { return key.substr(key.find('.') + 1); }
};

template <Gain Kind>
bool has_gain(const Rule& rule) {
  return rule.filter.gain == Kind;
}

// In the order of reading. The automatic rate depends on all that comes before it.
constexpr auto table = std::to_array<RuleKey>({
    {"rule.kind",
     read_kind,
     {{{Feature::conjugate_gradient, "conjugate gradient", [](const Rule& r) { return r.conjugate_gradient; }},
       {Feature::scaling, "the Adam family", [](const Rule& r) { return r.is_scaled(); }},
       {Feature::sign, "sign descent", [](const Rule& r) { return r.optimiser == Optimiser::sign; }}}}},
    {"rule.kind",
     read_filter_kind,
     {{{Feature::normalised, "NLMS", has_gain<Gain::normalised>},
       {Feature::sign_error, "sign-error", has_gain<Gain::sign_error>},
       {Feature::recursive, "RLS", has_gain<Gain::recursive>}}}},
    {"rule.regularization", read_regularization, {{{Feature::normalised, "NLMS", has_gain<Gain::normalised>}}}},
    {"rule.forgetting", read_forgetting, {{{Feature::recursive, "RLS", has_gain<Gain::recursive>}}}},
    {"rule.betas", read_betas, {{{Feature::scaling, "the Adam family", [](const Rule& r) { return r.is_scaled(); }}}}},
    {"rule.epsilon",
     read_epsilon,
     {{{Feature::scaling, "the Adam family", [](const Rule& r) { return r.is_scaled(); }}}}},
    {"rule.momentum",
     read_momentum,
     {{{Feature::momentum, "momentum",
        [](const Rule& r) { return r.momentum_kind == Momentum::scalar && r.has_momentum(); }},
       {Feature::scheduled_momentum, "a momentum that changes",
        [](const Rule& r) { return !r.momentum->is_constant(); }},
       {Feature::optimal_momentum, "optimal momentum",
        [](const Rule& r) { return r.momentum_kind == Momentum::optimal; }},
       {Feature::adaptive_momentum, "adaptive momentum",
        [](const Rule& r) { return r.momentum_kind == Momentum::adaptive; }}}},
     true},
    {"rule.momentum_form",
     read_momentum_form,
     {{{Feature::buffer, "a buffer of gradients", [](const Rule& r) { return r.momentum_form.is_buffer; }}}},
     true},
    {"rule.nesterov",
     read_nesterov,
     {{{Feature::nesterov, "Nesterov's momentum", [](const Rule& r) { return r.momentum_form.nesterov; }}}},
     true},
    {"rule.momentum_ramp",
     read_ramp,
     {{{Feature::ramp, "ramped momentum", [](const Rule& r) { return r.ramp; }}}},
     true},
    {"rule.momentum_cap", read_cap, {{{Feature::cap, "capped momentum", [](const Rule& r) { return r.cap; }}}}, true},
    {"rule.hessian",
     read_hessian,
     {{{Feature::full_hessian, "the full Hessian", [](const Rule& r) { return r.full_hessian; }}}},
     true},
    {"rule.clip_norm",
     read_clip_norm,
     {{{Feature::clipping, "clipping", [](const Rule& r) { return r.clip_norm < inf; }}}}},
    {"rule.weight_decay",
     read_weight_decay,
     {{{Feature::weight_decay, "weight decay", [](const Rule& r) { return r.has_weight_decay(); }}}}},
    {"rule.batch_size",
     read_batch_size,
     {{{Feature::batches, "batches", [](const Rule& r) { return r.batch->at(1) != 1; }},
       {Feature::scheduled_batches, "a batch size that changes", [](const Rule& r) { return !r.batch->is_constant(); }},
       {Feature::whole_batch, "batch descent", [](const Rule& r) { return r.whole_batch; }}}}},
    {"rule.order",
     read_order,
     {{{Feature::shuffled_rows, "shuffled epochs", [](const Rule& r) { return r.order == RowOrder::shuffled; }},
       {Feature::sequential_rows, "rows in order", [](const Rule& r) { return r.order == RowOrder::sequential; }}}}},
    {"rule.anneal",
     read_anneal,
     {{{Feature::annealing, "annealing", [](const Rule& r) { return r.anneal.has_value(); }},
       {Feature::drift, "annealing by drift", [](const Rule& r) { return r.anneals_by_drift(); }}}},
     true},
    {"rule.average_after",
     read_averaging,
     {{{Feature::averaging, "averaging", [](const Rule& r) { return r.average_after.has_value(); }}}}},
    {"rule.precondition",
     read_precondition,
     {{{Feature::precondition, "preconditioning", [](const Rule& r) { return r.precondition; }}}},
     true},
    {"rule.learning_rate",
     read_rate,
     {{{Feature::scheduled_rate, "a rate that changes", [](const Rule& r) { return !r.rate->is_constant(); }},
       {Feature::unit_rates, "a rate for each unit", [](const Rule& r) { return !r.unit_rates.empty(); }}}}},
    {"rule.output_rate",
     read_output_rate,
     {{{Feature::output_rate, "learnt output weights", [](const Rule& r) { return r.output_rate != 0; }}}}},
    {"rule.friction", read_friction, {{{Feature::friction, "friction", [](const Rule& r) { return r.friction > 0; }}}}},
});

}  // namespace

Names rule_keys() {
  Names keys;
  for (const RuleKey& row : table) {
    if (std::ranges::count(keys, row.name()) == 0) keys.emplace_back(row.name());
  }
  return keys;
}

void read_rule(const Section& rule, Setup& setup) {
  for (const RuleKey& row : table) {
    const bool suits = !row.needs_sgd || setup.rule.optimiser == Optimiser::sgd;
    if (!suits && rule.has(row.name())) rule.fail(row.name(), R"(it belongs to kind = "sgd"; remove it)");
    if (suits && setup.model.heeds.has(row.forms[0].feature)) row.read(rule, setup);
    if (setup.rule.conjugate_gradient) return;  // It has no settings.
  }
}

std::vector<Demand> demands_of(const Setup& setup) {
  std::vector<Demand> demands = setup.model.demands;
  for (const RuleKey& row : table) {
    for (const Form& form : row.forms) {
      if (form.is_set != nullptr && form.is_set(setup.rule)) demands.push_back({form.feature, row.key, form.words});
    }
  }
  return demands;
}

}  // namespace sgdcast
