#include "questions/answers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iterator>

#include "core/names.hpp"
#include "output/facts.hpp"
#include "questions/method.hpp"

namespace sgdcast {
namespace {

Fact last(const Group& group, const std::string& variable) {
  return fact_at(group, variable, group.at(variable).size() - 1);
}

std::string shown(const Group& group, const std::string& variable) { return format_fact(last(group, variable)); }

std::string centre_and_spread(const Group& group) {
  if (group.find("mean") == nullptr || group.find("covariance") == nullptr)
    return group.find("density") == nullptr ? "the state is stored in the result"
                                            : "the density is stored, and its variance may not exist";
  const size_t size = group.at("component").size();
  const Variable& means = group.at("mean");
  const Variable& covariances = group.at("covariance");
  if (size > 6) return "the mean and covariance are stored in the result";
  const Vector mean = means.read(means.size() - size, size);
  const Vector covariance = covariances.read(covariances.size() - size * size, size * size);
  std::vector<std::string> centre;
  std::vector<std::string> spread;
  for (size_t i = 0; i < size; ++i) {
    centre.push_back(format_number(mean[i]));
    spread.push_back(format_number(std::sqrt(std::max(0.0, covariance[i * (size + 1)]))));
  }
  const auto tuple = [&](const std::vector<std::string>& items) {
    return size == 1 ? items[0] : "(" + listed(items, ", ") + ")";
  };
  return fmt::format("the mean is {} and the standard deviation {}", tuple(centre), tuple(spread));
}

std::string region_masses(const Group& group) {
  constexpr size_t most = 9;
  const Variable* masses = group.find("region_mass");
  if (masses == nullptr || group.at("region").size() > most) return "";
  std::vector<std::string> shares;
  for (size_t k = masses->size() - group.at("region").size(); k < masses->size(); ++k)
    shares.push_back(format_fact(fact_at(group, "region_mass", k)));
  return fmt::format("\nThe {} probability {}.", shares.size() == 1 ? "region has" : "regions have",
                     listed(shares, " and "));
}

std::string time_order_answer(const Result& result, const Group& best) {
  std::vector<std::string> lines;
  if (best.find("safe_rate") != nullptr) {
    lines.push_back(last(best, "safe_rate").value == inf
                        ? "Every rate is safe."
                        : fmt::format("In time order, rates below {} are safe.", shown(best, "safe_rate")));
  }
  if (best.name == stability_question.leader && best.find("max_rate") != nullptr && last(best, "max_rate").value < inf)
    lines.push_back(fmt::format("The mean square is stable below {}.", shown(best, "max_rate")));
  for (const Group& group : result.groups) {
    if (group.find("divergence_rate") != nullptr && last(group, "divergence_rate").value < inf)
      lines.push_back(fmt::format("Every run diverges above {:.3g}.", last(group, "divergence_rate").value));
  }
  if (best.find("mse_dB") != nullptr && last(best, "mse_dB").value < inf)
    lines.push_back(
        fmt::format("The mean squared error settles at {:.2f} dB ({}).", last(best, "mse_dB").value, best.name));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

// The names in typed equations are the user's, and mean nothing here.
std::string typed_curve_answer(const Group& group) {
  constexpr size_t most = 6;
  std::vector<std::string> values;
  for (const Variable& variable : group.variables) {
    if (variable.dimensions.size() == 1 && !variable.is_coordinate() && values.size() < most)
      values.push_back(variable.name + " is " + shown(group, variable.name));
  }
  return fmt::format("At t = {} {} ({}).", shown(group, "t"),
                     values.empty() ? "the solution has no single number to show" : listed(values, " and "),
                     group.name);
}

std::string typed_schedule_answer(const Result& result) {
  const Group* optimal = result.find("optimal");
  const Group* constant = result.find("constant");
  std::string text =
      optimal == nullptr ? "" : fmt::format("The best schedule found costs {}.\n", shown(*optimal, "objective"));
  const Variable* prices = optimal == nullptr ? nullptr : optimal->find("price");
  for (size_t j = 0; prices != nullptr && prices->dimensions[0] == "budget" && j < prices->size(); ++j) {
    text += fmt::format("It spends {} of budget {}, whose price is {}.\n", format_fact(fact_at(*optimal, "spent", j)),
                        j + 1, format_fact(fact_at(*optimal, "price", j)));
  }
  if (constant != nullptr) text += fmt::format("The best constant controls cost {}.\n", shown(*constant, "objective"));
  return text.substr(0, text.size() - 1);
}

std::string splitting(const Group& group) {
  const Variable* chances = group.find("splitting");
  if (chances == nullptr || chances->size() < 2) return "";
  std::vector<std::string> shares(chances->size());
  for (size_t k = 0; k < shares.size(); ++k) shares[k] = format_fact(fact_at(group, "splitting", k));
  return fmt::format("\nRuns stop in the targets with probability {}.", listed(shares, " and "));
}

}  // namespace

std::string curve_answer(const Result& result, const Group& leader) {
  if (result.attributes.contains("typed_names")) return typed_curve_answer(leader);
  // An approximation knows nothing of bursts.
  const auto simulation = std::ranges::find_if(result.groups, is_sampled);
  const bool has_runs = simulation != result.groups.end();
  const bool misleads = result.warned("may_burst") && leader.name != curve_question.leader;
  const Group& best = has_runs && misleads ? *simulation : leader;
  const std::string series = headline_series(best);
  if (series.empty())
    return fmt::format("At t = {} {} ({}).{}", shown(best, "t"), centre_and_spread(best), best.name,
                       region_masses(best));
  std::string text = fmt::format("At t = {} the {} is {} ({})", shown(best, "t"), best.at(series).long_name,
                                 shown(best, series), best.name);
  if (has_runs && !is_sampled(best) && simulation->find(series) != nullptr) {
    text += fmt::format("; {} runs of real SGD give {}", shown(*simulation, "runs"), shown(*simulation, series));
  }
  Names more;
  if (best.find("erle_dB") != nullptr)
    more.push_back(fmt::format("the ERLE is {:.1f} dB", last(best, "erle_dB").value));
  for (const char* name : {"accuracy", "test_accuracy"}) {
    if (best.find(name) != nullptr)
      more.push_back(fmt::format("the {} is {:.1f}%", best.at(name).long_name, 100 * last(best, name).value));
  }
  return more.empty() ? text + "." : fmt::format("{}.\nBy {}, {}.", text, best.name, listed(more, " and "));
}

std::string stability_answer(const Result& result, const Group& best) {
  if (best.find("largest_eigenvalue") == nullptr &&
      (best.find("safe_rate") != nullptr || best.find("mse_dB") != nullptr))
    return time_order_answer(result, best);
  if (best.find("max_rate") == nullptr)
    return fmt::format("The largest eigenvalue is about {} ({}).", shown(best, "largest_eigenvalue"), best.name);
  std::string text = fmt::format("Constant rates below {} are stable ({}).", shown(best, "max_rate"), best.name);
  if (best.find("safe_rate") != nullptr) {
    const std::string safe = fmt::format("In file order, rates below {} are safe", shown(best, "safe_rate"));
    text = result.warned("serial_rows") ? fmt::format("{}.\nFor shuffled rows: {}", safe, text)
                                        : fmt::format("{}\n{}.", text, safe);
  }
  if (best.find("limit") != nullptr && best.find("critical_rate") != nullptr && last(best, "critical_rate").value > 0) {
    text += fmt::format("\nUnder annealing the error falls as 1/t only for rates above {}, and is least at {}.",
                        shown(best, "critical_rate"), shown(best, "optimal_rate"));
  } else if (best.find("excess_loss") != nullptr && last(best, "excess_loss").value < inf) {
    text += fmt::format("\nAt this problem's rate the excess loss settles at {}.", shown(best, "excess_loss"));
  }
  if (best.find("tail_exponent") != nullptr) {
    const double index = last(best, "tail_exponent").value;
    text += index == inf ? "\nAll moments of the weight error exist."
            : index == 0 ? "\nThe weights have no equilibrium."
                         : fmt::format("\nMoments of the weight error exist below the order {:.3g}.", index);
  }
  if (const Variable* rows = best.find("limiting_row")) {
    std::vector<std::string> lines;
    std::ranges::transform(rows->values, std::back_inserter(lines), format_number);
    text += fmt::format("\nLines {} of the data limit the rate most; without them it would be {}.",
                        listed(lines, " and "), shown(best, "max_rate_without"));
  }
  return text;
}

std::string equilibrium_answer(const Result& /*result*/, const Group& best) {
  return fmt::format("At equilibrium {} ({}).{}", centre_and_spread(best), best.name, region_masses(best));
}

std::string passage_answer(const Result& result, const Group& best) {
  if (best.find("mean_time") == nullptr) {
    const auto other =
        std::ranges::find_if(result.groups, [](const Group& g) { return g.find("mean_time") != nullptr; });
    std::string text = fmt::format("By t = {} the target is reached with probability {}", shown(best, "t"),
                                   format_number(1 - last(best, "survival").value));
    if (best.find("hit_probability_at_least") != nullptr)
      text += ", and in the end with at least " + shown(best, "hit_probability_at_least");
    return fmt::format("{} ({}).{}", text, best.name,
                       other == result.groups.end() ? "" : "\n" + passage_answer(result, *other));
  }
  if (last(best, "mean_time").value < inf) {
    return fmt::format("The mean time to the target is {}, and half of all runs arrive by {} ({}).{}",
                       shown(best, "mean_time"), format_number(fact_at(best, "quantile", 2).value), best.name,
                       splitting(best));
  }
  return fmt::format("The target is reached with probability {}, and the mean time is infinite ({}).{}",
                     shown(best, "hit_probability"), best.name, splitting(best));
}

std::string schedule_answer(const Result& result, const Group& /*best*/) {
  if (result.attributes.contains("typed_names")) return typed_schedule_answer(result);
  const Group* optimal = result.find("optimal");
  const Group* simple = nullptr;
  for (const Group& group : result.groups) {
    // Greedy follows the state, so it is no simple schedule that one could write down.
    if (&group == optimal || is_sampled(group) || (group.name == "greedy" && optimal != nullptr)) continue;
    if (simple == nullptr || last(group, "objective").value < last(*simple, "objective").value) simple = &group;
  }
  if (optimal == nullptr) {
    const Group& only = simple != nullptr ? *simple : result.groups[0];
    return fmt::format("The best of these schedules is {}, which ends at {}.", only.name, shown(only, "objective"));
  }
  std::string text = fmt::format("The best schedule found ends with {} {}.",
                                 optimal->at(headline_series(*optimal)).long_name, shown(*optimal, "objective"));
  if (simple == nullptr) return text;
  const double theirs = last(*simple, "objective").value;
  const double ours = last(*optimal, "objective").value;
  const double ratio = theirs == ours ? 1 : theirs / ours;
  if (ratio < 0.995)
    return text + fmt::format("\nTuned {} does better, at {:.3g} times that: use it.", simple->name, ratio);
  if (ratio < 1.1)
    return text + fmt::format("\nTuned {} is nearly as good, within {:.1f}%: the simple schedule will do.",
                              simple->name, std::max(0.1, 100 * (ratio - 1)));
  return text + fmt::format("\nThe best simple schedule, {}, ends {:.3g} times higher.", simple->name, ratio);
}

}  // namespace sgdcast
