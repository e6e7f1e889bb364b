// The keys of [rule] that set the rate over time.
#include <fmt/format.h>

#include "problem/rule_keys.hpp"
#include "rule/drift.hpp"

namespace sgdcast {
namespace {

const Range update_number = Range::count(0, 1e12);

void read_unit_rates(const Section& section, Setup& setup) {
  if (section.take("learning_rate").items.size() != setup.model.units)
    section.fail("learning_rate", fmt::format("a list needs one rate for each of the {} students", setup.model.units));
  section.for_each_item("learning_rate", [&](const Section& one) {
    setup.rule.unit_rates.push_back(read_schedule(one, "learning_rate", setup, continuous_rate));
  });
}

}  // namespace

void read_rate(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  // A late-time regime is that of a given rate.
  setup.has_rate =
      section.has("learning_rate") || setup.question.needs_rate || (rule.anneal && setup.question.times.empty());
  if (!setup.has_rate) return;
  if (setup.model.units > 0 && section.has("learning_rate", Node::Kind::list)) return read_unit_rates(section, setup);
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

void read_output_rate(const Section& section, Setup& setup) {
  if (section.has("output_rate")) setup.rule.output_rate = section.number("output_rate", continuous_rate);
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

}  // namespace sgdcast
