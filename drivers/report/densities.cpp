#include <fmt/format.h>

#include <array>

#include "output/facts.hpp"
#include "questions/method.hpp"
#include "report/figures.hpp"
#include "report/marginal.hpp"

namespace sgdcast::report {
namespace {

constexpr size_t mapped_times = 120;

// The methods with a density on the same axes. Their grids differ, and an interrupted one has fewer times.
class Densities {
 public:
  Densities(const Result& result, std::vector<const Group*> groups)
      : result_(result), groups_(std::move(groups)), axes_(density_axes(result, *groups_[0])) {
    const Variable& first = groups_[0]->at("density");
    std::erase_if(groups_, [&](const Group* group) { return group->at("density").dimensions != first.dimensions; });
    if (has(first.dimensions, "t")) times_ = groups_[0]->at("t").values;
  }

  const Names& axes() const { return axes_; }
  const std::vector<const Group*>& groups() const { return groups_; }
  size_t times() const { return times_.size(); }

  // Indices of times, closer together early on, when most happens. The start is left out if there are others.
  std::vector<size_t> snapshots(size_t count) const {
    if (times() <= 1) return {0};
    const size_t first = times_[0] == 0 ? 1 : 0;
    const size_t size = times() - first;
    std::vector<size_t> indices = spread(size, count);
    for (size_t k = 0; k < indices.size(); ++k) {
      const double part = (k + 1.0) / count;
      if (size > 2 * count) indices[k] = ceil_size(size * (is_geometric(times_) ? part : std::pow(part, 2.5))) - 1;
      indices[k] += first;
    }
    indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
    return indices;
  }

  LinePlot profile(const std::string& axis, size_t time) const {
    LinePlot plot{(axes_.size() == 1 ? "Density" : "Marginal density of " + axis) + when(time), {axis}, {"density"}};
    for (const Group* group : reaching(time)) {
      Series series = axes_.size() == 1
                          ? series_along(*group, group->at("density"), axis, {{"t", time}})
                          : Series{.x = group->at(axis).values, .y = marginal(*group, axes_, {axis}, {{"t", time}})};
      series.label = group->name;
      series.style = method_style(result_, *group);
      const Extent own = bulk(series.x, series.y);
      plot.x.range.include(std::array{own.low, own.high});
      plot.series.push_back(std::move(series));
    }
    return plot;
  }

  // Methods share the window and the colours, so that they can be compared by eye.
  void add_planes(Figures& figures, const Names& plane, size_t time) const {
    const Axis x = profile(plane[0], time).x;
    const Axis y = profile(plane[1], time).x;
    std::vector<HeatMap> maps;
    Extent colours{0, 0};
    for (const Group* group : reaching(time)) {
      maps.push_back(
          {fmt::format("{}{}: {}",
                       axes_.size() == 2 ? "Density" : fmt::format("Density of {} and {}", plane[0], plane[1]),
                       when(time), group->name),
           x,
           y,
           {},
           group->at(plane[0]).values,
           group->at(plane[1]).values,
           marginal(*group, axes_, plane, {{"t", time}}),
           !is_sampled(*group)});
      Extent own;
      own.include(maps.back().values);
      colours.include(own.high);
    }
    for (HeatMap& map : maps) {
      map.colour = {"density", false, colours};
      figures.push_back(draw(map));
    }
  }

  Figure time_map(const Group& group, const std::string& axis) const {
    const Vector& all_times = group.at("t").values;
    HeatMap map{fmt::format("Density of {} over time: {}", axis, group.name),
                {axis_label(group, "t"), is_geometric(all_times)},
                {axis},
                {"density / its peak at that time", false, {0, 1}}};
    map.ys = group.at(axis).values;
    map.smooth = !is_sampled(group);
    for (const size_t time : spread(all_times.size(), mapped_times)) {
      if (map.x.log && all_times[time] <= 0) continue;
      Vector density = marginal(group, axes_, {axis}, {{"t", time}});
      if (const double peak = max_abs(density); peak > 0 && peak < inf) scale(density, 1 / peak);
      map.xs.push_back(all_times[time]);
      append(map.values, density);
    }
    map.x.range.include(map.xs);
    for (const size_t time : spread(times(), 6)) {
      const Extent window = profile(axis, time).x.range;
      map.y.range.include(std::array{window.low, window.high});
    }
    return draw(map);
  }

 private:
  std::string when(size_t time) const {
    return times_.empty() ? " at equilibrium" : " at t = " + format_number(times_[time]);
  }

  std::vector<const Group*> reaching(size_t time) const {
    std::vector<const Group*> groups = groups_;
    std::erase_if(groups, [&](const Group* group) { return !times_.empty() && group->at("t").size() <= time; });
    return groups;
  }

  const Result& result_;
  std::vector<const Group*> groups_;
  Names axes_;
  Vector times_;
};

// The same curves on a log scale, as far out as any of them stays above a millionth of the peak.
Figure tails(LinePlot plot) {
  Extent heights;
  for (const Series& series : plot.series) heights.include(series.y);
  const Extent core = plot.x.range;
  for (const Series& series : plot.series) {
    for (size_t i = 0; i < series.x.size() && !core.empty(); ++i) {
      if (series.y[i] > 1e-6 * heights.high)
        plot.x.range.include(std::clamp(series.x[i], core.low - 2 * core.width(), core.high + 2 * core.width()));
    }
  }
  plot.title += ", log scale";
  plot.y.log = true;
  if (heights.high > 0) plot.y.range = {1e-6 * heights.high, heights.high};
  return draw(plot);
}

void add_expansions(Figures& figures, const Result& result, const LinePlot& profile) {
  LinePlot jumps = overlay(result, "jump_moment", profile.x.label);
  jumps.x = profile.x;
  if (!jumps.series.empty()) figures.push_back(draw(jumps));
  LinePlot coefficients = overlay(result, "hermite_coefficient", "degree");
  for (Series& series : coefficients.series) series.style.dots = true;
  if (!coefficients.series.empty()) figures.push_back(draw(coefficients));
}

}  // namespace

void add_densities(Figures& figures, const Result& result) {
  const std::vector<const Group*> groups = holders(result, "density");
  if (groups.empty()) return;
  const Densities densities(result, groups);
  const Names& axes = densities.axes();
  if (axes.empty()) return;
  const size_t last = densities.snapshots(1)[0];
  if (axes.size() == 1) {
    for (const size_t time : densities.snapshots(3)) figures.push_back(draw(densities.profile(axes[0], time)));
    figures.push_back(tails(densities.profile(axes[0], last)));
    add_expansions(figures, result, densities.profile(axes[0], last));
  } else {
    for (const size_t time : densities.snapshots(axes.size() == 2 ? 3 : 1)) {
      for (size_t i = 0; i < axes.size(); ++i) {
        for (size_t j = i + 1; j < axes.size(); ++j) densities.add_planes(figures, {axes[i], axes[j]}, time);
      }
    }
    for (const std::string& axis : axes) figures.push_back(draw(densities.profile(axis, last)));
  }
  if (densities.times() < 8) return;
  for (const Group* group : std::span(densities.groups()).first(axes.size() == 1 ? densities.groups().size() : 1)) {
    for (const std::string& axis : axes) figures.push_back(densities.time_map(*group, axis));
  }
}

}  // namespace sgdcast::report
