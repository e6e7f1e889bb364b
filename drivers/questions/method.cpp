#include "questions/method.hpp"

#include <fmt/format.h>

namespace sgdcast {

void Task::warn(const std::string& code, const std::string& text) const {
  const bool known = std::ranges::any_of(
      result.warnings, [&](const Warning& other) { return other.code == code && other.text == text; });
  if (!known) result.warnings.push_back({code, text});
}

void Task::set_times(size_t count) const {
  const char* name = setup.counts_updates              ? "updates"
                     : setup.model_kind == "committee" ? "examples per input dimension"
                                                       : "time";
  group.set_coordinate("t", name, Vector(setup.question.times.begin(), setup.question.times.begin() + count));
}

void Task::set_rates(const Rule& rule) const {
  Vector rates;
  for (const double t : group.at("t").values)
    rates.push_back(setup.counts_updates ? rule.at(std::max(t, 1.0)).rate : rule.rate->at(t));
  group.set({"learning_rate",
             rule.anneals_by_drift() ? "learning rate before annealing" : "learning rate",
             {"t"},
             std::move(rates)});
}

const std::vector<Method>& method_table() {
  // Never destroyed: a host's threads may still be running while it exits.
  static const auto* const table = new std::vector<Method>([] {
    std::vector<Method> rows;
    for (const auto part : {linear_curve_methods, linear_stability_methods, network_methods, grid_methods,
                            expansion_methods, state_simulation_methods, committee_methods, schedule_methods}) {
      std::ranges::copy(part(), std::back_inserter(rows));
    }
    return rows;
  }());
  return *table;
}

std::vector<const Method*> methods_for(std::string_view question, const Setup& setup) {
  std::vector<const Method*> rows;
  for (const Method& row : method_table()) {
    if (row.question == question && row.suits(setup) && std::ranges::count(rows, row.name, &Method::name) == 0)
      rows.push_back(&row);
  }
  return rows;
}

std::string work_obstacle(double operations, std::string_view remedy) {
  constexpr double limit = 3e13;
  if (operations <= limit) return "";
  return fmt::format("it would take about {:.0e} operations, and the limit is {:.0e}; {}", operations, limit, remedy);
}

}  // namespace sgdcast
