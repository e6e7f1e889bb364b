#include <fmt/format.h>

#include "core/names.hpp"
#include "descent/drift.hpp"
#include "descent/safe_rate.hpp"
#include "formula/breakpoints.hpp"
#include "problem/readers.hpp"
#include "rule/shapes.hpp"

namespace sgdcast {
namespace {

using Kind = Node::Kind;
const Range update_number = Range::count(0, 1e12);

SchedulePtr read_schedule_table(const Section& table, const Setup& setup, Range range) {
  if (!table.has("shape")) {
    table.allow({"times", "values", "shape"});
    Vector times = table.numbers("times", not_negative);
    if (std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
      table.fail("times", "they must increase");
    Vector values = table.numbers("values", range, times.size());
    return piecewise_linear(std::move(times), std::move(values));
  }
  table.allow({"shape", "peak", "decay_fraction"});
  const auto shape = static_cast<Shape>(table.choice("shape", {"linear", "cosine", "wsd"}));
  if (setup.question.end() == 0)
    table.fail("shape", "a shape falls to zero at the last time, and this question has none; give a number");
  const double peak = table.number("peak", range);
  return shaped_schedule(shape, peak, setup.question.end(),
                         shape == Shape::wsd ? table.number("decay_fraction", Range::positive(1), 0.2) : 1);
}

// Catches most impossible values before any work is done; the rest are caught where they are used.
void spot_check(const Section& rule, std::string_view key, const Schedule& schedule, const Setup& setup, Range range) {
  const double end = setup.counts_updates ? std::max(1.0, setup.question.end()) : setup.question.end();
  Vector times;
  for (int k = 0; k <= 2000; ++k) {
    times.push_back(!setup.counts_updates ? end * k / 2000
                    : k < 1000            ? std::min(end, k + 1.0)
                                          : std::max(1.0, std::round(end * (k - 1000) / 1000)));
  }
  Vector values(times.size());
  schedule.fill(times, values);
  for (size_t k = 0; k < times.size(); ++k) {
    if (range.holds(values[k])) continue;
    rule.fail(key, schedule.is_constant() ? fmt::format("it must be {}, not {}", range.description(), values[k])
                                          : fmt::format("it gives {:.6g} at t = {:.10g}, but must be {}", values[k],
                                                        times[k], range.description()));
  }
}

// A word where a formula may stand too: a near miss of one of the words is more likely than a formula.
void check_word(const Section& rule, std::string_view key, const Names& words) {
  if (!rule.has(key, Kind::text)) return;
  const std::string& text = rule.peek(key)->text;
  if (is_free_name(text) && text != "t" && std::ranges::count(words, text) == 0) {
    rule.fail(key, fmt::format("it may be a number, a formula in t, or the word {}.{}", listed(words),
                               suggestion(text, words)));
  }
}

void read_anneal(const Section& anneal, const LearningModel& model, Rule& rule) {
  anneal.allow({"after", "offset", "switch_back", "warm_up", "threshold"});
  Anneal& out = rule.anneal.emplace();
  out.by_drift = anneal.is("after", "drift");
  out.offset = anneal.number("offset", {0, 1e12}, 0);
  if (!out.by_drift) {
    out.after = anneal.number("after", update_number, 0);
    return;
  }
  anneal.take("after");
  out.warm_up = anneal.number("warm_up", update_number, std::max(200.0, 3.0 * model.rows()));
  out.switch_back = anneal.flag("switch_back", false);
  if (out.switch_back)
    out.threshold = anneal.number("threshold", Range::positive(), default_drift_threshold(model.dimension()));
}

void read_momentum(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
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
  // A switch that is off changes nothing, so it may stand under any rule.
  if (rule.has_momentum() || section.has("momentum_ramp"))
    rule.ramp = section.flag("momentum_ramp", false) && rule.has_momentum();
  if (!section.has("momentum") && section.has("momentum_ramp") && section.flag("momentum_ramp", false))
    section.fail("momentum_ramp", "there is no momentum to ramp; set rule.momentum");
  const bool adaptive = rule.momentum_kind == Momentum::adaptive;
  if (adaptive || section.has("momentum_cap")) rule.cap = section.flag("momentum_cap", false);
  if (rule.cap && !adaptive) section.fail("momentum_cap", R"(only momentum = "adaptive" can be capped)");
  if (adaptive && setup.model_kind == "network")
    rule.full_hessian = section.choice("hessian", {"gauss_newton", "full"}, 0) == 1;
}

void read_sampling(const Section& section, const LearningModel& model, Setup& setup) {
  Rule& rule = setup.rule;
  check_word(section, "batch_size", {"all"});
  rule.whole_batch = section.is("batch_size", "all");
  if (rule.whole_batch) return void(section.take("batch_size"));
  if (section.has("batch_size", Kind::text)) {
    rule.batch = formula_schedule(apply(Op::floor, section.formula("batch_size", scope_of({"t"}))));
    spot_check(section, "batch_size", *rule.batch, setup, Range::count(1, 1e9));
  } else {
    rule.batch = constant_schedule(section.number("batch_size", Range::count(1, 1e9), 1));
  }
  if (model.rows() > 0)
    rule.order = static_cast<RowOrder>(section.choice("order", {"random", "shuffled", "sequential"}, 0));
}

}  // namespace

SchedulePtr read_schedule(const Section& rule, std::string_view key, const Setup& setup, Range range) {
  SchedulePtr schedule = rule.has(key, Kind::table) ? read_schedule_table(rule.table(key), setup, range)
                                                    : formula_schedule(rule.formula(key, scope_of({"t"})));
  spot_check(rule, key, *schedule, setup, range);
  return schedule;
}

void read_learning_rule(const Section& section, Setup& setup) {
  const auto& model = *setup.model_as<LearningModel>();
  Rule& rule = setup.rule;
  rule.conjugate_gradient = section.choice("kind", {"sgd", "conjugate_gradient"}, 0) == 1;
  if (rule.conjugate_gradient) return;
  read_momentum(section, setup);
  read_sampling(section, model, setup);
  if (section.has("anneal")) read_anneal(section.table("anneal"), model, rule);
  if (section.has("average_after")) rule.average_after = section.number("average_after", update_number);
  if (section.has("precondition")) rule.precondition = section.choice("precondition", {"none", "inverse_hessian"}) == 1;
  if (rule.precondition && rule.momentum_kind != Momentum::scalar) {
    section.fail("precondition",
                 "optimal and adaptive momentum already stand in for the inverse Hessian; use one or the other");
  }

  const bool optional = setup.question.kind == "schedule" || (setup.question.kind == "stability" && !rule.anneal);
  setup.has_rate = section.has("learning_rate") || !optional;
  if (!setup.has_rate) return;
  check_word(section, "learning_rate", {"auto"});
  rule.automatic_rate = section.is("learning_rate", "auto");
  if (rule.automatic_rate) {
    section.take("learning_rate");
    rule.rate = constant_schedule(safe_rate(model, rule, setup.start));
  } else {
    rule.rate = read_schedule(section, "learning_rate", setup, {0, 1e100});
  }
}

}  // namespace sgdcast
