#include "grid/targets.hpp"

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

Crossings crossings(const Condition& target, Vector state, size_t axis, const Vector& places, int halvings) {
  std::vector<Vector> axes(state.size());
  for (size_t i = 0; i < state.size(); ++i) axes[i] = i == axis ? places : Vector{state[i]};
  Vector inside(places.size());
  target(product_points(axes), inside);
  Crossings found{inside[0] != 0};
  for (size_t k = 0; k + 1 < places.size(); ++k) {
    const bool is_outside = inside[k] == 0;
    if (is_outside == (inside[k + 1] == 0)) continue;
    const auto is_as_before = [&](double share) {
      double label = 0;
      state[axis] = std::lerp(places[k], places[k + 1], share);
      target(state, {&label, 1});
      return (label == 0) == is_outside;
    };
    found.all.push_back({k, narrowed({0, 1}, halvings, is_as_before), is_outside});
  }
  return found;
}

Vector edges_of(const Condition& target, const Axis& axis, size_t most) {
  const Vector x = Grid{{axis}}.refined(1e4 / axis.cells).points();
  Vector edges;
  for (const Crossings::One& each : crossings(target, {0}, 0, x, 40).all) {
    if (edges.size() < most) edges.push_back(std::lerp(x[each.sample], x[each.sample + 1], each.share.inside));
  }
  return edges;
}

}  // namespace sgdcast
