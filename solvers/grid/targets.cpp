#include "grid/targets.hpp"

#include "core/scalar_search.hpp"
#include "core/schedule.hpp"

namespace sgdcast {

Condition first_of(const std::vector<Condition>& targets) {
  if (targets.size() == 1) return targets[0];
  Condition any = [targets](View points, Span labels) {
    std::ranges::fill(labels, 0);
    Vector inside(labels.size());
    for (size_t k = targets.size(); k-- > 0;) {
      targets[k](points, inside);
      for (size_t p = 0; p < inside.size(); ++p) labels[p] = inside[p] != 0 ? k + 1 : labels[p];
    }
  };
  if (std::ranges::all_of(targets, [](const Condition& each) { return static_cast<bool>(each.enclose); })) {
    any.enclose = [targets](const Box& box) {
      Extremes all;
      for (const Condition& each : targets) {
        const Extremes own = each.enclose(box);
        all = {std::max(all.low, own.low), std::max(all.high, own.high)};
      }
      return all;
    };
  }
  std::vector<std::shared_ptr<const Condition::Motion>> motions;
  for (const Condition& each : targets) {
    if (each.motion) motions.push_back(each.motion);
  }
  if (motions.empty()) return any;
  const auto at = [targets](double time) {
    std::vector<Condition> frozen = targets;
    for (Condition& each : frozen) each = each.motion ? each.motion->at(time) : each;
    return first_of(frozen);
  };
  const auto changes = [motions](const Box& box, double from, double to) {
    return std::ranges::any_of(motions, [&](const auto& motion) { return motion->changes(box, from, to); });
  };
  const auto breakpoints = [motions](double from, double to) {
    Vector times;
    for (const auto& motion : motions) times = merge_times(times, motion->breakpoints(from, to));
    return times;
  };
  any.motion = std::make_shared<const Condition::Motion>(Condition::Motion{at, changes, breakpoints});
  return any;
}

Vector edges_of(const Condition& target, const Axis& axis, size_t most) {
  const Vector x = Grid{{axis}}.refined(1e4 / axis.cells).points();
  Vector inside(x.size());
  target(x, inside);
  Vector edges;
  for (size_t k = 0; k + 1 < x.size() && edges.size() < most; ++k) {
    if ((inside[k] == 0) == (inside[k + 1] == 0)) continue;
    const auto is_as_before = [&](double place) {
      double label = 0;
      target({&place, 1}, {&label, 1});
      return (label == 0) == (inside[k] == 0);
    };
    edges.push_back(narrowed({x[k], x[k + 1]}, 40, is_as_before).inside);
  }
  return edges;
}

}  // namespace sgdcast
