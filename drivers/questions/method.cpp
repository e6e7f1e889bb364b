#include "questions/method.hpp"

#include <fmt/format.h>

namespace sgdcast {

const std::vector<Method>& method_table() {
  // Never destroyed: a host's threads may still be running while it exits.
  static const auto* const table = new std::vector<Method>([] {
    std::vector<Method> rows;
    for (const auto part :
         {filter_curve_methods, filter_stability_methods, linear_curve_methods, linear_stability_methods,
          training_methods, flow_methods, simulation_methods, local_methods, grid_methods, spectrum_methods,
          expansion_methods, state_simulation_methods, schedule_methods, typed_ode_methods, action_methods})
      std::ranges::copy(part(), std::back_inserter(rows));
    return rows;
  }());
  return *table;
}

std::vector<const Method*> methods_for(const QuestionKind& question, const Views& model) {
  const Needs met = needs_met(model);
  std::vector<const Method*> rows;
  for (const Method& row : method_table()) {
    if (row.question == &question && met.covers(row.needs) && std::ranges::count(rows, row.name, &Method::name) == 0)
      rows.push_back(&row);
  }
  return rows;
}

std::string refusal_of(const Method& method, const Setup& setup) {
  for (const Demand& demand : demands_of(setup)) {
    if (!method.takes.has(demand.feature))
      return fmt::format("it does not take {} ({}){}{}", demand.words, demand.key, method.why.empty() ? "" : "; ",
                         method.why);
  }
  const std::string reason = method.obstacle != nullptr ? method.obstacle(setup) : "";
  return reason.empty() && method.cost != nullptr ? work_obstacle(method.cost(setup)) : reason;
}

bool runs_by_default(const Method& method, const Setup& setup) {
  return method.by_default == Default::always ||
         (method.by_default == Default::if_cheap && method.cost(setup).usual < cheap_work);
}

bool is_sampled(const Group& group) {
  return std::ranges::any_of(method_table(),
                             [&](const Method& row) { return row.is_sampled && row.name == group.name; });
}

std::string work_obstacle(const Cost& cost) {
  constexpr double limit = 3e13;
  if (cost.operations <= limit) return "";
  return fmt::format("it would take about {:.0e} operations, and the limit is {:.0e}; {}", cost.operations, limit,
                     cost.remedy);
}

}  // namespace sgdcast
