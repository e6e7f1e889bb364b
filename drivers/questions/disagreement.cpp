#include <fmt/format.h>

#include "output/facts.hpp"
#include "questions/method.hpp"

namespace sgdcast {
namespace {

double last_time(const Group& group) {
  const Variable* t = group.find("t");
  return t == nullptr || t->values.empty() ? 0 : t->values.back();
}

double grid_error(const Group& group) {
  const Variable* estimate = group.find("error_estimate");
  return estimate == nullptr ? 0 : estimate->values[0];
}

// A mean is judged against the spread about it, and a probability against a twentieth.
double natural_scale(const Group& group, const std::vector<Fact>& all, const Fact& fact) {
  if (fact.variable == "region_mass" || fact.variable == "hit_probability" || fact.variable == "splitting") return 0.05;
  if (fact.variable != "mean" && fact.variable != "covariance") return 0;
  double variance = 0;
  for (const Fact& other : all) variance = other.variable == "covariance" ? std::max(variance, other.value) : variance;
  if (fact.variable == "covariance") return variance;
  return group.find("covariance") == nullptr ? inf : std::sqrt(variance);
}

bool is_headline(const Group& group, const Fact& fact) {
  const auto names = {"excess_loss", "generalization_error", "loss",        "max_rate",
                      "mean_time",   "hit_probability",      "region_mass", "mean",
                      "covariance",  "excess_mse",           "splitting",   "decay_rate"};
  // The textbook limit of a filter is not meant to be the true one.
  if (group.find("safe_rate") != nullptr && group.find("trace") == nullptr) return false;
  return std::ranges::count(names, fact.variable) > 0 &&
         (fact.variable != "excess_loss" || group.find("max_rate") == nullptr);
}

std::string remedy(const Setup& setup, const Result& result, const Group& first, const Group& second) {
  const Clock clock = setup.model.clock;
  // In plain time the diffusion is the model itself.
  const std::string truth(clock == Clock::time ? "fokker_planck" : setup.question.kind->leader);
  const bool has_truth = first.name == truth || second.name == truth;
  if (!is_sampled(first) && !is_sampled(second))
    return has_truth ? "trust " + truth + ", since the other is an approximation"
                     : "check both against " + truth + " or simulation";
  if (result.warned("not_converged") || setup.question.kind->settles)
    return "the simulated runs may not have settled, so check them over a longer time";
  if (clock == Clock::examples) return "the equations hold for infinite input dimension, so raise simulation.dimension";
  if (!has_truth) return "the approximation is poor here, so trust the simulation";
  return clock == Clock::time ? "lower simulation.time_step, or raise simulation.runs"
                              : "rare runs may carry the mean, so raise simulation.runs or lower the rate";
}

std::optional<Warning> compare(const Setup& setup, const Result& result, const Group& first, const Group& second) {
  // For a filter, the warning has already said why they differ.
  if (last_time(first) != last_time(second) || (setup.model.filter && result.warned("unstable"))) return std::nullopt;
  const std::vector<Fact> ours = facts(first);
  const std::vector<Fact> theirs = facts(second);
  for (const Fact& a : ours) {
    const auto b = std::ranges::find(theirs, a.label, &Fact::label);
    if (!is_headline(first, a) || b == theirs.end() || a.value == b->value) continue;
    const double size =
        std::max({std::min(std::abs(a.value), std::abs(b->value)), natural_scale(first, ours, a), 1e-25});
    const bool one_is_infinite = std::isinf(a.value) || std::isinf(b->value);
    const double share = a.variable == "excess_mse" ? 0.6 : 0.1;  // Theories of filters are good to about 2 dB.
    const double allowed = (share + grid_error(first) + grid_error(second)) * size +
                           4 * std::hypot(a.error.value_or(0), b->error.value_or(0));
    if (size == inf || (!one_is_infinite && std::abs(a.value - b->value) <= allowed)) continue;
    return Warning{"methods_disagree",
                   fmt::format("{} is {} by {} but {} by {}; {}.", a.label, format_fact(a), first.name, format_fact(*b),
                               second.name, remedy(setup, result, first, second))};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Warning> disagreements(const Setup& setup, const Result& result) {
  const QuestionKind& question = *setup.question.kind;
  const Group* reference = result.find(question.leader);
  if (reference == nullptr && !question.ranks) reference = result.groups.data();
  std::vector<Warning> warnings;
  for (const Group& group : result.groups) {
    if (reference == nullptr || &group == reference || (question.ranks && !is_sampled(group))) continue;
    if (const std::optional<Warning> warning = compare(setup, result, *reference, group)) warnings.push_back(*warning);
  }
  return warnings;
}

}  // namespace sgdcast
