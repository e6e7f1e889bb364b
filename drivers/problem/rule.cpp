// The table of the keys of [rule].
#include <fmt/format.h>

#include "core/names.hpp"
#include "filter/filter.hpp"
#include "formula/breakpoints.hpp"
#include "problem/readers.hpp"
#include "rule/drift.hpp"

namespace sgdcast {
namespace {

using Kind = Node::Kind;
const Range update_number = Range::count(0, 1e12);
constexpr Range continuous_rate{0, 1e12};

// A word where a formula may stand too: a near miss of one of the words is more likely than a formula.
void check_word(const Section& rule, std::string_view key, const Names& words) {
  if (!rule.has(key, Kind::text)) return;
  const std::string& text = rule.peek(key)->text;
  if (is_free_name(text) && text != "t" && std::ranges::count(words, text) == 0) {
    rule.fail(key, fmt::format("it may be a number, a formula in t, or the word {}.{}", listed(words),
                               suggestion(text, words)));
  }
}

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

// The forms differ only if there is momentum.
bool has_form(const Section& section, std::string_view key, bool is_set, const Rule& rule) {
  if (is_set && (!section.has("momentum") || rule.momentum_kind != Momentum::scalar))
    section.fail(key, "it needs a rule.momentum that is a number or a formula");
  return is_set && rule.has_momentum();
}

void read_momentum_form(const Section& section, Setup& setup) {
  const bool is_buffer = section.has("momentum_form") && section.choice("momentum_form", {"step", "buffer"}) == 1;
  setup.rule.momentum_form.is_buffer = has_form(section, "momentum_form", is_buffer, setup.rule);
}

void read_nesterov(const Section& section, Setup& setup) {
  const bool nesterov = section.has("nesterov") && section.flag("nesterov", false);
  setup.rule.momentum_form.nesterov = has_form(section, "nesterov", nesterov, setup.rule);
}

void refuse_with_adaptive_momentum(const Section& section, std::string_view key, const Rule& rule) {
  if (rule.momentum_kind == Momentum::adaptive)
    section.fail(key, "adaptive momentum is defined for the bare gradient; use another momentum");
}

void read_clip_norm(const Section& section, Setup& setup) {
  if (!section.has("clip_norm")) return;
  setup.rule.clip_norm = section.number("clip_norm", Range::positive());
  refuse_with_adaptive_momentum(section, "clip_norm", setup.rule);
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

void read_batch_size(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (setup.question.samples > 0) {
    if (section.has("batch_size")) section.fail("batch_size", "the batch size is a control here, so remove this");
    rule.batch = constant_schedule(std::floor(setup.question.samples / setup.question.end()));
    return;
  }
  check_word(section, "batch_size", {"all"});
  rule.whole_batch = section.is("batch_size", "all");
  if (rule.whole_batch) return void(section.take("batch_size"));
  if (section.has("batch_size", Kind::text)) {
    rule.batch = formula_schedule(apply(Op::floor, section.formula("batch_size", scope_of({"t"}))));
    check_schedule(section, "batch_size", *rule.batch, setup, Range::count(1, 1e9));
  } else {
    rule.batch = constant_schedule(section.number("batch_size", Range::count(1, 1e9), 1));
  }
}

void read_order(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (rule.whole_batch) return;
  rule.order = static_cast<RowOrder>(section.choice("order", {"random", "shuffled", "sequential"}, 0));
  const double batch = rule.batch->at(1);
  const double last = std::fmod(setup.model.rows(), batch);
  if (rule.order == RowOrder::random || !rule.batch->is_constant() || batch >= setup.model.rows() || last == 0 ||
      4 * last >= batch)
    return;
  setup.warnings.push_back(
      {"short_batch",
       fmt::format("The last batch of each epoch has {} of {} rows, and takes a full "
                   "step, just before the loss is read; choose a batch_size that divides the {} rows more evenly.",
                   last, batch, setup.model.rows())});
}

void read_anneal(const Section& section, Setup& setup) {
  if (!section.has("anneal")) return;
  const Section anneal = section.table("anneal");
  anneal.allow({"after", "offset", "switch_back", "warm_up", "threshold"});
  Anneal& out = setup.rule.anneal.emplace();
  out.by_drift = anneal.is("after", "drift");
  out.offset = anneal.number("offset", {0, 1e12}, 0);
  if (!out.by_drift) {
    out.after = anneal.number("after", update_number, 0);
    return;
  }
  anneal.take("after");
  if (setup.rule.momentum_form.is_buffer || setup.rule.clip_norm < inf || setup.rule.has_weight_decay())
    anneal.fail("after",
                "the drift is that of the bare gradient, so it takes no momentum_form, clip_norm or weight_decay");
  out.warm_up = anneal.number("warm_up", update_number, std::max(200.0, 3.0 * setup.model.rows()));
  out.switch_back = anneal.flag("switch_back", false);
  if (out.switch_back)
    out.threshold = anneal.number("threshold", Range::positive(), default_drift_threshold(setup.model.dimension));
}

void read_averaging(const Section& section, Setup& setup) {
  if (section.has("average_after")) setup.rule.average_after = section.number("average_after", update_number);
}

void read_precondition(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (section.has("precondition")) rule.precondition = section.choice("precondition", {"none", "inverse_hessian"}) == 1;
  if (rule.precondition && rule.momentum_kind != Momentum::scalar) {
    section.fail("precondition",
                 "optimal and adaptive momentum already stand in for the inverse Hessian; use one or the other");
  }
}

void read_unit_rates(const Section& section, Setup& setup) {
  const Node& list = section.take("learning_rate");
  if (list.items.size() != setup.model.units)
    section.fail("learning_rate", fmt::format("a list needs one rate for each of the {} students", setup.model.units));
  for (const Node& item : list.items) {  // Each is read as if it stood alone.
    Node alone;
    Node unused;
    alone.put("rule.learning_rate", item);
    setup.rule.unit_rates.push_back(
        read_schedule(Section(alone, unused, "rule"), "learning_rate", setup, continuous_rate));
  }
}

void read_rate(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  // A late-time regime is that of a given rate.
  setup.has_rate =
      section.has("learning_rate") || setup.question.needs_rate || (rule.anneal && setup.question.times.empty());
  if (!setup.has_rate) return;
  if (setup.model.units > 0 && section.has("learning_rate", Kind::list)) return read_unit_rates(section, setup);
  check_word(section, "learning_rate", {"auto"});
  rule.automatic_rate = section.is("learning_rate", "auto");
  if (!rule.automatic_rate) {
    rule.rate = read_schedule(section, "learning_rate", setup,
                              setup.model.counts_updates() ? Range{0, 1e100} : continuous_rate);
    return;
  }
  section.take("learning_rate");
  if (rule.optimiser != Optimiser::sgd)
    section.fail("learning_rate", R"("auto" serves sgd alone; give a number, or ask sgdcast advise)");
  double rate = setup.model.automatic_rate ? setup.model.automatic_rate(setup.context()) : 0;
  if (setup.model.learner && rule.has_weight_decay()) rate = 1 / (1 / rate + 2 * rule.weight_decay->at(0));
  if (!(rate > 0 && rate < inf))
    section.fail("learning_rate", "no stable rate can be found for this model and rule; give a number");
  rule.rate = constant_schedule(rate);
}

void read_weight_decay(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (!section.has("weight_decay") && rule.optimiser != Optimiser::adamw) return;
  rule.weight_decay = setup.model.counts_updates()
                          ? constant_schedule(section.number("weight_decay", continuous_rate, 0.01))
                          : read_schedule(section, "weight_decay", setup, continuous_rate);
  if (rule.has_weight_decay()) refuse_with_adaptive_momentum(section, "weight_decay", rule);
}

void read_output_rate(const Section& section, Setup& setup) {
  if (section.has("output_rate")) setup.rule.output_rate = section.number("output_rate", continuous_rate);
}

void read_friction(const Section& section, Setup& setup) {
  if (!section.has("friction")) return;
  Rule& rule = setup.rule;
  rule.friction = section.number("friction", {1e-6, 1e6});
  if (rule.has_momentum() || rule.has_weight_decay() || rule.output_rate != 0)
    section.fail("friction", "its equations take no momentum, weight_decay or output_rate beside it");
}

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

double epoch_length(const Section& rule, const Setup& setup) {
  const Node* batch = rule.peek("batch_size");
  if (setup.model.rows() == 0) return 0;
  if (rule.is("batch_size", "all") || rule.is("kind", "conjugate_gradient")) return 1;
  if (batch != nullptr && batch->kind != Kind::number) return 0;
  return std::ceil(setup.model.rows() / (batch != nullptr ? std::max(1.0, batch->number) : 1));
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
