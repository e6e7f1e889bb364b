#include "markov/walk.hpp"

#include <utility>

#include "markov/passage.hpp"

namespace sgdcast {
namespace {

constexpr double longest_wait = 1e5;  // For the rule to settle.

// The last update up to which a target stays as it is at this one, wherever a jump from the grid may land.
double target_holds_until(const Condition& target, const Grid& grid, double update) {
  if (!target.motion) return inf;
  Box box = grid.box();
  for (auto& [low, high] : box) std::tie(low, high) = std::pair(2 * low - high, 2 * high - low);
  if (target.motion->changes(box, update, update + 1)) return update;
  if (!target.motion->changes(box, update, last_update)) return inf;
  double same = update + 1;
  for (double other = last_update; other - same > 1;) {
    const double middle = std::floor((same + other) / 2);
    (target.motion->changes(box, update, middle) ? other : same) = middle;
  }
  return same;
}

// Follows one chain for so many updates. What leaves in a long step is split by the flows at its two ends.
void follow(ChainPowers powers, double updates, Vector& masses, PassageTracker& tracker) {
  struct Flows {
    double mass;
    Vector arriving;
    double lost;
  };
  const JumpChain& jumps = powers.chain();
  const auto flows = [&](View state) {
    return Flows{sum(state), jumps.arrivals(state, tracker.targets()), dot(state, jumps.lost)};
  };
  const double end = tracker.time() + updates;
  powers.advance(masses, updates, [&, last = flows(masses)](double count, View state) mutable {
    Flows before = std::exchange(last, flows(state));
    if (count == 1) return tracker.record_step(before.arriving);
    add_scaled(before.arriving, 1, last.arriving);
    const double arriving = sum(before.arriving);
    scale(before.arriving, arriving == 0 ? 0 : (before.mass - last.mass) / (arriving + before.lost + last.lost));
    tracker.record(std::min(end, tracker.time() + count), before.arriving, sum(last.arriving));
  });
}

}  // namespace

double walk_through(Walk& walk, View times, double tolerance, Effort& effort, const std::function<void(View)>& record,
                    const ChainPowers::Watch& watch) {
  const double end = times.back();
  double time = 0;
  double error = 0;
  Vector masses = walk.masses();
  Vector none(1);
  const auto record_if_due = [&] {
    if (times.empty() || times[0] != time) return;
    record(masses);
    times = times.subspan(1);
  };
  record_if_due();
  while (time < end && walk.has_cloud(time + 1)) {
    walk.step_cloud(++time, none);
    masses = walk.masses();
    record_if_due();
  }
  walk.prepare(time + 1, end);
  while (time < end) {
    const double until = std::min(end, walk.holds_until(time + 1));
    if (until - time < walk.short_stretch()) {
      while (time < until) {
        walk.step(++time, end, masses, none);
        watch(1, masses);
        record_if_due();
      }
      continue;
    }
    ChainPowers powers(walk.build(time + 1, false), walk.grid(), until - time, tolerance, effort);
    while (time < until) {
      const double next = std::min(until, times[0]);
      error += powers.advance(masses, next - std::exchange(time, next), watch);
      record_if_due();
    }
  }
  return error;
}

PassageLaw walk_to_target(Walk& walk, View times, const Condition& target, const Splitting& splitting, double tolerance,
                          Effort& effort) {
  const Grid& grid = walk.grid();
  double aimed_until = 0;
  const auto aim = [&](double update) {
    if (update <= aimed_until) return;
    aimed_until = target_holds_until(target, grid, update);
    if (target.motion) walk.aim(update);
  };
  const Vector none(std::max<size_t>(1, splitting.targets.size()));
  PassageTracker tracker(grid, times, splitting, tolerance, true, none, effort);
  while (walk.has_cloud(tracker.time() + 1)) {
    aim(tracker.time() + 1);
    Vector arrived = none;
    walk.step_cloud(tracker.time() + 1, arrived);
    tracker.record_step(arrived);
  }
  Vector masses = walk.masses();
  // Single updates are followed for a few windows, or until the rule settles if that is near.
  const double window = times.back();
  for (double budget = 4 * window + 100; splitting.fields || !tracker.has_drained(masses); --budget) {
    const double update = tracker.time() + 1;
    aim(update);
    const double until = std::min(aimed_until, walk.holds_until(update));
    if (until == inf) return tracker.finish(walk.build(update, true), std::move(masses));
    if (budget <= 0 && (aimed_until == update || walk.settles() > update + longest_wait + window)) break;
    if (const double updates = until - tracker.time(); updates >= walk.short_stretch()) {
      follow({walk.build(update, false), grid, updates, tolerance / 10, effort}, updates, masses, tracker);
      budget -= std::min(updates, window);
    } else {
      Vector arrived = none;
      walk.step(update, aimed_until, masses, arrived);
      tracker.record_step(arrived);
    }
  }
  return tracker.close(masses);
}

}  // namespace sgdcast
