#include "typed/corners.hpp"

namespace sgdcast {
namespace {

// The negative part becomes a last control. False if the control has no corner, or an equality would feel the ramps.
bool split(TypedOde& equations, size_t control) {
  const TypedOde::Input whole = equations.controls[control];
  if (!(whole.low < 0 && whole.high > 0)) return false;
  const Formula above = typed::input(equations.states.size() + control, false);
  const Formula below = typed::input(equations.states.size() + equations.controls.size(), false);
  const auto is_control = [&](const Formula& part) {
    return part.node().op == Op::variable && part.node().value == above.node().value;
  };
  const auto is_size = [&](const Formula& part) { return part.node().op == Op::abs && is_control(part.argument(0)); };
  const auto has_corner = [&](const Formula& formula) {
    return std::ranges::any_of(typed::Graph({formula}).entries, is_size, &typed::Graph::Entry::formula);
  };
  std::vector<Formula*> places{&equations.running_cost};
  for (TypedOde::Named& state : equations.states) places.push_back(&state.formula);
  for (TypedOde::Limit& budget : equations.budgets) {
    if (budget.is_exact && has_corner(budget.of)) return false;
    places.push_back(&budget.of);
  }
  std::vector<Formula> formulas(places.size());
  std::ranges::transform(places, formulas.begin(), [](const Formula* place) { return *place; });
  if (std::ranges::none_of(formulas, has_corner)) return false;
  formulas = typed::rewritten(formulas, [&](const Formula& part) -> std::optional<Formula> {
    if (is_size(part)) return above + below;
    return is_control(part) ? std::optional(above - below) : std::nullopt;
  });
  for (size_t k = 0; k < places.size(); ++k) *places[k] = formulas[k];
  equations.controls[control] = {whole.name, 0, whole.high};
  equations.open.push_back(equations.controls.size());
  equations.controls.push_back({whole.name, 0, -whole.low});
  return true;
}

}  // namespace

std::optional<OptimalSchedule> schedule_by_parts(const TypedOde& equations, const Vector& start, View times,
                                                 const Observer& observer) {
  const size_t width = equations.open.size();
  TypedOde wider = equations;
  std::vector<size_t> owners;  // Of the negative parts.
  for (size_t c = 0; c < width; ++c) {
    if (split(wider, equations.open[c])) owners.push_back(c);
  }
  if (owners.empty()) return std::nullopt;
  TypedSystem system(wider, start, times.back());
  OptimalSchedule found;
  try {
    found = find_schedule(system, times, system.options(), observer, false, system.may_jump());
  } catch (const SolverError&) {  // Both parts together may gain without end.
    return std::nullopt;
  }
  const auto joined = [&](View values, const auto& join) {
    Vector narrow;
    for (size_t first = 0; first < values.size(); first += wider.open.size()) {
      append(narrow, values.subspan(first, width));
      const Span row = Span(narrow).last(width);
      for (size_t k = 0; k < owners.size(); ++k) row[owners[k]] = join(row[owners[k]], values[first + width + k]);
    }
    return narrow;
  };
  double overlap = 0;
  found.knots.values = joined(found.knots.values, [&](double above, double below) {
    overlap = std::max(overlap, std::min(above, below));
    return above - below;
  });
  if (overlap > 1e-3 * max_abs(found.knots.values)) return std::nullopt;
  found.switching.values =
      joined(found.switching.values, [](double above, double below) { return std::min(std::max(0.0, -below), above); });
  found.switching.columns = width;
  return found;
}

}  // namespace sgdcast
