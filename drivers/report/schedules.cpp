#include "output/facts.hpp"
#include "questions/method.hpp"
#include "report/figures.hpp"

namespace sgdcast::report {
namespace {

Figure ranking(const Result& result, const std::vector<const Group*>& groups) {
  DotPlot plot{"Schedules, best first", {groups[0]->at("objective").long_name}};
  Vector values;
  for (const Group* group : groups) {
    const Fact objective = fact_at(*group, "objective", 0);
    plot.dots.push_back(
        {group->name, objective.value, method_style(result, *group).colour, objective.error.value_or(0)});
    values.push_back(objective.value);
    if (is_sampled(*group)) plot.caption = "The simulation is a replay; its bar is \u00B12 standard errors.";
  }
  std::ranges::stable_sort(plot.dots, {}, [](const Dot& dot) { return std::pair(dot.colour == black, dot.value); });
  plot.x.log = spans_decades(values);
  if (!plot.x.log) plot.x.range.include(0);
  return draw(plot);
}

// The knots hold the schedule itself, which output times may be too few to show.
LinePlot schedules(const Result& result, const std::vector<const Group*>& groups, LinePlot plot,
                   const std::string& at_knots, const std::string& at_times) {
  for (const Group* group : groups) {
    const Variable* knots = filled(*group, at_knots);
    const bool by_knots = knots != nullptr;
    const Variable* rate = by_knots ? knots : filled(*group, at_times);
    if (is_sampled(*group) || rate == nullptr || group->find("t") == nullptr) continue;
    Series& series = plot.series.emplace_back(series_along(*group, *rate, by_knots ? "knot" : "t", {}));
    series.label = group->name;
    series.style = method_style(result, *group);
    plot.x = {axis_label(*group, "t"), is_geometric(group->at("t").values)};
  }
  return plot;
}

}  // namespace

void add_schedules(Figures& figures, const Result& result) {
  const std::vector<const Group*> groups = holders(result, "objective");
  if (groups.empty()) return;
  figures.push_back(ranking(result, groups));
  if (result.attributes.contains("typed_names")) {
    for (const Variable& variable :
         result.find("optimal") != nullptr ? result.at("optimal").variables : groups[0]->variables) {
      if (variable.dimensions != Names{"knot"} || variable.is_coordinate()) continue;
      const std::string name = variable.name.substr(variable.name.find('_') + 1);
      figures.push_back(draw(schedules(result, groups, {"The control " + name, {}, {name}}, variable.name, name)));
    }
    return;
  }
  const LinePlot all =
      schedules(result, groups, {"Learning rate schedules", {}, {"learning rate"}}, "knot_rate", "learning_rate");
  if (!all.series.empty()) figures.push_back(draw(all));
  if (const LinePlot batches = overlay(result, "batch_size", "update"); !batches.series.empty())
    figures.push_back(draw(batches));
  for (const char* name : {"knot_unit_rate", "knot_momentum", "knot_weight_decay"}) {
    LinePlot plot = overlay(result, name, "knot");
    if (plot.series.empty()) continue;
    if (!all.series.empty()) plot.x = all.x;
    figures.push_back(draw(plot));
  }
}

}  // namespace sgdcast::report
