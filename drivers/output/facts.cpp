#include "output/facts.hpp"

#include <fmt/format.h>

namespace sgdcast {
namespace {

constexpr size_t largest_listed_array = 9;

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
  if (fact.variable == "region_mass" || fact.variable == "hit_probability") return 0.05;
  if (fact.variable != "mean" && fact.variable != "covariance") return 0;
  double variance = 0;
  for (const Fact& other : all) variance = other.variable == "covariance" ? std::max(variance, other.value) : variance;
  if (fact.variable == "covariance") return variance;
  return group.find("covariance") == nullptr ? inf : std::sqrt(variance);
}

bool is_headline(const Group& group, const Fact& fact) {
  const auto names = {"excess_loss",     "generalization_error", "loss", "max_rate",  "mean_time",
                      "hit_probability", "region_mass",          "mean", "covariance"};
  return std::ranges::count(names, fact.variable) > 0 &&
         (fact.variable != "excess_loss" || group.find("max_rate") == nullptr);
}

std::string remedy(const Result& result, const Group& first, const Group& second) {
  const auto involves = [&](const std::string& name) { return first.name == name || second.name == name; };
  const std::string question = attribute(result, "question");
  const std::string truth = attribute(result, "model") == "diffusion" ? "fokker_planck"
                            : question == "schedule"                  ? "optimal"
                                                                      : "exact";
  if (!involves("simulation"))
    return involves(truth) ? "trust " + truth + ", since the other is an approximation"
                           : "check both against " + truth + " or simulation";
  if (result.warned("not_converged") || question == "equilibrium")
    return "the simulated runs may not have settled, so check them over a longer time";
  if (attribute(result, "model") == "committee")
    return "the equations hold for infinite input dimension, so raise simulation.dimension";
  if (truth == "fokker_planck" && involves(truth)) return "lower simulation.time_step, or raise simulation.runs";
  return involves(truth) ? "rare runs may carry the mean, so raise simulation.runs or lower the rate"
                         : "the approximation is poor here, so trust the simulation";
}

std::optional<Warning> compare(const Result& result, const Group& first, const Group& second) {
  if (last_time(first) != last_time(second)) return std::nullopt;
  const std::vector<Fact> ours = facts(first);
  const std::vector<Fact> theirs = facts(second);
  for (const Fact& a : ours) {
    const auto b = std::ranges::find(theirs, a.label, &Fact::label);
    if (!is_headline(first, a) || b == theirs.end() || a.value == b->value) continue;
    const double size =
        std::max({std::min(std::abs(a.value), std::abs(b->value)), natural_scale(first, ours, a), 1e-25});
    const bool one_is_infinite = std::isinf(a.value) || std::isinf(b->value);
    const double allowed = (0.1 + grid_error(first) + grid_error(second)) * size +
                           4 * std::hypot(a.error.value_or(0), b->error.value_or(0));
    if (size == inf || (!one_is_infinite && std::abs(a.value - b->value) <= allowed)) continue;
    return Warning{"methods_disagree",
                   fmt::format("{} is {} by {} but {} by {}; {}.", a.label, format_fact(a), first.name, format_fact(*b),
                               second.name, remedy(result, first, second))};
  }
  return std::nullopt;
}

}  // namespace

std::string attribute(const Result& result, const std::string& name) {
  const auto found = result.attributes.find(name);
  return found == result.attributes.end() ? "" : found->second;
}

Fact fact_at(const Group& group, const std::string& variable, size_t index) {
  Fact fact{variable, variable, group.at(variable).read(index, 1)[0]};
  if (const Variable* error = group.find(variable + "_stderr")) fact.error = error->read(index, 1)[0];
  return fact;
}

std::vector<Fact> facts(const Group& group) {
  std::vector<Fact> all;
  for (const Variable& variable : group.variables) {
    if (variable.is_coordinate() || variable.name.ends_with("_stderr") || variable.size() == 0) continue;
    const std::vector<size_t> shape = group.shape(variable);
    const size_t first_axis = !shape.empty() && variable.dimensions[0] == "t" ? 1 : 0;
    const size_t count = variable.size() / (first_axis == 1 ? shape[0] : 1);
    for (size_t k = 0; count <= largest_listed_array && k < count; ++k) {
      Fact fact = fact_at(group, variable.name, variable.size() - count + k);
      std::string indices;
      for (size_t axis = shape.size(), rest = k; axis-- > first_axis; rest /= shape[axis]) {
        indices.insert(0, fmt::format("{}{:g}", axis > first_axis ? "," : "",
                                      group.at(variable.dimensions[axis]).read(rest % shape[axis], 1)[0]));
      }
      if (!indices.empty()) fact.label += "[" + indices + "]";
      all.push_back(std::move(fact));
    }
  }
  return all;
}

std::string headline_series(const Group& group) {
  for (const char* name : {"loss", "excess_loss", "generalization_error", "survival"}) {
    const Variable* variable = group.find(name);
    if (variable != nullptr && variable->dimensions == std::vector<std::string>{"t"}) return name;
  }
  return "";
}

std::vector<Warning> disagreements(const Result& result) {
  std::vector<Warning> warnings;
  if (result.groups.empty()) return warnings;
  const bool schedules = attribute(result, "question") == "schedule";  // Its baselines differ on purpose.
  const Group* reference = result.find(schedules ? "optimal" : "exact");
  if (reference == nullptr && !schedules) reference = result.groups.data();
  for (const Group& group : result.groups) {
    if (reference == nullptr || &group == reference || (schedules && group.name != "simulation")) continue;
    if (const std::optional<Warning> warning = compare(result, *reference, group)) warnings.push_back(*warning);
  }
  return warnings;
}

std::string format_number(double value) {
  return value == std::floor(value) && std::abs(value) < 1e9 ? fmt::format("{:.0f}", value + 0.0)
                                                             : fmt::format("{:.5g}", value);
}

std::string format_fact(const Fact& fact) {
  const bool shows_error = fact.error && *fact.error > 0 && std::isfinite(fact.value);
  return format_number(fact.value) + (shows_error ? fmt::format(" +- {:.2g}", *fact.error) : "");
}

}  // namespace sgdcast
