// Functions on a grid's axes beside the density: modes, committors, currents and the density in phase space.
#include <fmt/format.h>

#include "output/facts.hpp"
#include "questions/method.hpp"
#include "report/figures.hpp"
#include "report/marginal.hpp"

namespace sgdcast::report {
namespace {

constexpr size_t most_maps = 6;  // Of one variable.

// The part of an axis that holds the mass, or all of it.
Axis shown_axis(const Result& result, const Group& group, const std::string& name) {
  Axis axis(name);
  const Vector& x = group.at(name).values;
  const Names axes = filled(group, "density") != nullptr ? density_axes(result, group) : Names();
  has(axes, name) ? void(axis.range = bulk(x, marginal(group, axes, {name}, {}))) : axis.range.include(x);
  return axis;
}

// Over the first two of the axes. A third is cut at its middle node.
Figure map_of(const Result& result, const Group& group, const Variable& variable, const Names& axes, Position at,
              const std::string& title) {
  HeatMap map{fmt::format("{}: {}", title, group.name),
              shown_axis(result, group, axes[0]),
              shown_axis(result, group, axes[1]),
              {variable.name},
              group.at(axes[0]).values,
              group.at(axes[1]).values};
  map.smooth = true;
  if (axes.size() > 2) {
    at[axes[2]] = group.at(axes[2]).size() / 2;
    map.caption = fmt::format("At {} = {}.", axes[2], format_number(group.at(axes[2]).values[at[axes[2]]]));
  }
  if (variable.name == "phase_density") {
    Vector steps(map.ys.size());
    for (at[axes[0]] = 0; at[axes[0]] < map.xs.size(); ++at[axes[0]])
      add_scaled(steps, 1, along(group, variable, axes[1], at));
    map.y.range = bulk(map.ys, steps);
  }
  const auto is_shown = [](const Axis& axis, double x) { return x >= axis.range.low && x <= axis.range.high; };
  for (size_t i = 0; i < map.xs.size(); ++i) {
    at[axes[0]] = i;
    const Vector row = along(group, variable, axes[1], at);
    append(map.values, row);
    for (size_t j = 0; j < row.size(); ++j) {
      if (is_shown(map.x, map.xs[i]) && is_shown(map.y, map.ys[j])) map.colour.range.include(row[j]);
    }
  }
  return draw(map);
}

// `entries` is the variable's dimension before the axes, or empty.
void add_field(Figures& figures, const Result& result, const std::string& name, const std::string& entries) {
  const std::vector<const Group*> groups = holders(result, name);
  if (groups.empty()) return;
  const Group& group = *groups[0];
  const Variable& variable = group.at(name);
  Names axes = variable.dimensions;
  std::erase(axes, entries);
  if (axes.size() == 1) {
    LinePlot plot = overlay(result, name, axes[0]);
    plot.x = shown_axis(result, group, axes[0]);
    for (const Series& series : plot.series) {
      for (size_t i = 0; i < series.x.size(); ++i) {
        if (series.x[i] >= plot.x.range.low && series.x[i] <= plot.x.range.high) plot.y.range.include(series.y[i]);
      }
    }
    if (plot.y.range.low != 0 || plot.y.range.high != 0) figures.push_back(draw(plot));
    return;
  }
  const std::string title = capitalised(variable.long_name);
  if (entries.empty()) return figures.push_back(map_of(result, group, variable, axes, {}, title));
  const Names labels = entry_names(result, group, entries);
  for (size_t k = 0; k < std::min(labels.size(), most_maps); ++k) {
    figures.push_back(map_of(result, group, variable, axes, {{entries, k}},
                             fmt::format("{} {}, {}", capitalised(entries), labels[k], name)));
  }
}

void add_eigenvalues(Figures& figures, const Result& result) {
  DotPlot plot{"Rates of decay", {"decay_rate"}};
  Vector rates;
  for (const Group* group : holders(result, "frequency")) {
    for (size_t k = 0; k < std::min<size_t>(group->at("mode").size(), 12); ++k) {
      const double frequency = fact_at(*group, "frequency", k).value;
      rates.push_back(fact_at(*group, "decay_rate", k).value);
      plot.dots.push_back({fmt::format("mode {}{} ({})", k + 1,
                                       frequency > 0 ? fmt::format(", frequency {:.3g}", frequency) : "", group->name),
                           rates.back(), method_style(result, *group).colour});
    }
  }
  plot.x.log = spans_decades(rates);
  if (!plot.x.log) plot.x.range.include(0);
  figures.push_back(draw(plot));
}

void add_phase_density(Figures& figures, const Result& result) {
  for (const Group* group : holders(result, "phase_density")) {
    const Variable& variable = group->at("phase_density");
    const bool is_timed = has(variable.dimensions, "t");
    const std::string when = is_timed ? "at t = " + format_number(group->at("t").values.back()) : "at equilibrium";
    figures.push_back(map_of(result, *group, variable, {variable.dimensions.end() - 2, variable.dimensions.end()}, {},
                             "Density of the weight and its step " + when));
  }
}

}  // namespace

// A state may have the name of a variable that its question does not store.
void add_fields(Figures& figures, const Result& result) {
  const auto add = [&](const std::string& name, const std::string& entries) {
    const std::vector<const Group*> groups = holders(result, name);
    if (!groups.empty() && !groups[0]->at(name).is_coordinate()) add_field(figures, result, name, entries);
  };
  if (question_of(result) == &spectrum_question) add_eigenvalues(figures, result);
  add("left_real", "mode");
  add("right_real", "mode");
  add("committor", "target");
  add("mean_time_from", "");
  add("current", "component");
  if (!holders(result, "step").empty()) add_phase_density(figures, result);
}

}  // namespace sgdcast::report
