#include <fmt/core.h>

#include "report/figures.hpp"

namespace sgdcast::report {
namespace {

Names variables_over_time(const Result& result) {
  Names names{"loss", "test_loss", "excess_loss", "generalization_error", "survival", "passage_density", "region_mass"};
  for (const Group& group : result.groups) {
    for (const Variable& variable : group.variables) {
      const bool drawn_elsewhere = variable.name == "density" || variable.name.ends_with("_stderr") ||
                                   (variable.name == "learning_rate" && group.find("objective") != nullptr);
      if (drawn_elsewhere) std::erase(names, variable.name);
      if (!drawn_elsewhere && !variable.is_coordinate() && !has(names, variable.name)) names.push_back(variable.name);
    }
  }
  return names;
}

Extent values_of(const LinePlot& plot) {
  Extent range;
  for (const Series& series : plot.series) range.include(series.y);
  return range;
}

bool is_flat(const LinePlot& plot) {
  const Extent range = values_of(plot);
  return range.width() <= 1e-4 * std::abs(range.high);
}

void add_survival_tail(Figures& figures, LinePlot plot) {
  const Extent range = values_of(plot);
  if (range.low > 0.2) return;
  plot.title = "Survival, log scale";
  plot.y = {"survival", true, {std::max(range.low, 1e-6), 1}};
  plot.caption = plot.x.log ? "" : "A straight line is an exponential tail.";
  figures.push_back(draw(plot));
}

void add_switch_times(Figures& figures, const Result& result) {
  for (const Group* group : holders(result, "switch_time")) {
    const Variable& times = group->at("switch_time");
    Series series{.x = times.read(0, times.size())};
    std::erase_if(series.x, [](double time) { return !std::isfinite(time); });
    std::ranges::sort(series.x);
    for (size_t k = 1; k <= series.x.size(); ++k) series.y.push_back(1.0 * k / times.size());
    figures.push_back(draw(LinePlot{"When annealing began",
                                    {axis_label(*group, group->find("t") != nullptr ? "t" : "switch_time")},
                                    {"fraction of runs that have switched", false, {0, 1}},
                                    {series}}));
  }
}

}  // namespace

void add_curves(Figures& figures, const Result& result) {
  const Names linear{"mean",          "R",   "Q", "survival", "passage_density", "region_mass", "accuracy",
                     "test_accuracy", "mass"};
  for (const std::string& name : variables_over_time(result)) {
    LinePlot plot = overlay(result, name, "t");
    if (plot.series.empty() || ((name == "learning_rate" || name == "mass") && is_flat(plot))) continue;
    plot.y.log = !has(linear, name) && spans_decades(plot.series) &&
                 (plot.x.log || (name != "learning_rate" && name != "covariance"));
    figures.push_back(draw(plot));
    if (name == "survival") add_survival_tail(figures, plot);
  }
  add_switch_times(figures, result);
}

}  // namespace sgdcast::report
