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

// A mean is judged against the spread about it.
double natural_scale(const Group& group, const Fact& fact) {
  if (fact.variable != "mean" && fact.variable != "covariance") return 0;
  const Variable* covariance = group.find("covariance");
  if (covariance == nullptr) return inf;
  const auto count = static_cast<size_t>(square(group.at("component").size()));
  const double variance = max_abs(covariance->read(covariance->size() - count, count));
  return fact.variable == "covariance" ? variance : std::sqrt(variance);
}

// Those at the last time, and if asked, those of single numbers at all times before.
std::vector<std::pair<Fact, Fact>> like_facts(const Group& first, const Group& second, bool at_all_times) {
  std::vector<std::pair<Fact, Fact>> pairs;
  const std::vector<Fact> theirs = facts(second);
  for (const Fact& a : facts(first)) {
    if (const auto b = std::ranges::find(theirs, a.label, &Fact::label); b != theirs.end()) pairs.emplace_back(a, *b);
  }
  for (size_t k = 0, last = at_all_times ? pairs.size() : 0; k < last; ++k) {
    const std::string name = pairs[k].first.variable;
    if (first.at(name).dimensions != Names{"t"}) continue;
    for (size_t j = 0; j + 1 < first.at(name).size(); ++j) {
      pairs.emplace_back(fact_at(first, name, j), fact_at(second, name, j));
      pairs.back().first.label += " at t = " + format_number(first.at("t").values[j]);
    }
  }
  return pairs;
}

// Empty if there is none.
std::string first_difference(const QuestionKind& question, const Group& first, const Group& second, bool at_all_times) {
  if (last_time(first) != last_time(second)) return "";
  for (const auto& [a, b] : like_facts(first, second, at_all_times)) {
    const auto* const headline = std::ranges::find(question.headlines, a.variable, &Headline::variable);
    if (headline == question.headlines.end() || a.value == b.value) continue;
    const double size =
        std::max({std::min(std::abs(a.value), std::abs(b.value)), natural_scale(first, a), headline->floor, 1e-25});
    const bool one_is_infinite = std::isinf(a.value) || std::isinf(b.value);
    // A standard error grows with the mean that a few large runs carry, so the gap is judged in logarithms.
    const auto relative = [&](const Fact& fact) {
      return fact.error.value_or(0) / std::max(size, std::abs(fact.value));
    };
    const double allowed =
        std::log1p(headline->share + grid_error(first) + grid_error(second)) + 4 * std::hypot(relative(a), relative(b));
    if (size == inf || (!one_is_infinite && std::log1p(std::abs(a.value - b.value) / size) <= allowed)) continue;
    return fmt::format("{} is {} by {} but {} by {}", a.label, format_fact(a), first.name, format_fact(b), second.name);
  }
  return "";
}

struct Verdict {
  std::string remedy;
  bool trusts_runs = false;
};

Verdict verdict(const Setup& setup, const Result& result, const Group& first, const Group& second) {
  const Clock clock = setup.model.clock;
  const std::string truth(true_method(setup));
  const bool has_truth = first.name == truth || second.name == truth;
  if (!is_sampled(first) && !is_sampled(second))
    return {has_truth ? "trust " + truth + ", since the other is an approximation"
                      : "check both against " + truth + " or simulation"};
  if (setup.model.counts_updates() && !setup.settings.grid.walls.empty())
    return {"real runs know nothing of grid.walls, so they answer another problem"};
  if (result.warned("not_converged") || (has_truth && setup.question.kind->settles))
    return {"the simulated runs may not have settled, so check them over a longer time"};
  if (clock == Clock::examples)
    return {"the equations hold for infinite input dimension, so raise simulation.dimension"};
  if (!has_truth) return {"the approximation is poor here, so trust the simulation", result.find(truth) == nullptr};
  return {clock == Clock::time ? "lower simulation.time_step, or raise simulation.runs"
                               : "rare runs may carry the mean, so raise simulation.runs or lower the rate"};
}

}  // namespace

// In plain time the diffusion is the model itself.
std::string_view true_method(const Setup& setup) {
  return setup.model.clock == Clock::time ? "fokker_planck" : setup.question.kind->leader;
}

void compare_methods(const Setup& setup, Result& result) {
  const QuestionKind& question = *setup.question.kind;
  const Group* reference = result.find(question.leader);
  if (reference == nullptr && !question.ranks) reference = result.groups.data();
  for (const Group& group : result.groups) {
    if (reference == nullptr || &group == reference || (question.ranks && !is_sampled(group))) continue;
    // Where only real runs vouch for an approximation, they must do so all the way.
    const auto [remedy, trusts_runs] = verdict(setup, result, *reference, group);
    const std::string difference = first_difference(question, *reference, group, trusts_runs);
    if (difference.empty()) continue;
    result.warnings.push_back({"methods_disagree", fmt::format("{}; {}.", difference, remedy)});
    if (trusts_runs) result.attributes["trusted_method"] = group.name;
  }
}

}  // namespace sgdcast
