#include "refine/policy.hpp"

namespace sgdcast {
namespace {

constexpr double likely_excess = 4.0 / 3;  // Of the order that is foreseen, over the one that is trusted.

bool has_stalled(std::span<const Rung> rungs, const Policy& policy) {
  if (rungs.size() <= Policy::patience) return false;
  const Rung& last = rungs.back();
  const double least = std::ranges::min(rungs.last(Policy::patience), {}, &Rung::change).change;
  return least > rungs[rungs.size() - 1 - Policy::patience].change / 2 &&
         (last.change < Policy::rounding || (last.change < Policy::unresolved && last.cells > policy.stalling_cells));
}

// Negative values that no longer change with the grid belong to the equation.
bool is_smooth(std::span<const Rung> rungs, double goal) {
  const double ripple = rungs.back().ripple;
  return ripple <= Policy::ripple_share * goal ||
         (rungs.size() > 1 &&
          std::abs(ripple - rungs[rungs.size() - 2].ripple) < Policy::lasting_ripple * rungs.back().step * ripple);
}

// The factor by which the error falls in a whole step, if two changes have this ratio.
double shown_fall(double ratio, double order, LastSteps steps, const Policy& policy) {
  double low = std::max(Policy::least_fall, std::pow(Policy::growth, std::min(order, policy.least_order)));
  double high = std::max(low, std::pow(Policy::growth, order));
  if (steps.before == 1 && steps.last == 1) return std::clamp(ratio, low, high);
  const auto is_shown = [&](double fall) {
    return ratio >= (std::pow(fall, steps.before) - 1) / (1 - std::pow(fall, -steps.last));
  };
  if (is_shown(high)) return high;
  while (high - low > 1e-3) (is_shown((low + high) / 2) ? low : high) = (low + high) / 2;
  return low;
}

}  // namespace

double refinement_error(View changes, double order, LastSteps steps, const Policy& policy) {
  if (changes.empty()) return inf;
  double last = changes.back();
  if (changes.size() == 1) return order > 0 && last < Policy::rounding ? last : inf;
  const double before = changes[changes.size() - 2];
  if (order == 0) return std::max(last, before / 2);
  // Where a coefficient jumps, a low-order scheme's error depends on the jump's place in its cell, and can dip by luck.
  if ((policy.may_dip || order < 3) && before < inf)
    last = std::max(last, before / std::pow(Policy::growth, order + 1));
  const double fall = shown_fall(before < inf && last > 0 ? before / last : 0, order, steps, policy);
  return or_inf(Policy::safety * last / (std::pow(fall, steps.last) - 1));
}

double next_step(const std::vector<Rung>& rungs, double order, const Policy& policy) {
  if (!policy.shortens || policy.is_fixed || rungs.size() < 2) return 1;
  const Rung& last = rungs.back();
  const Rung& before = rungs[rungs.size() - 2];
  const double trusted = std::pow(Policy::growth, order);
  const double likely =
      shown_fall(before.change / last.change, likely_excess * order, {before.step, last.step}, policy);
  if (likely < trusted || last.change == inf) return 1;
  const double error = last.change / (std::pow(likely, last.step) - 1);
  for (double step = Policy::shortest_step; step < Policy::nearly_whole; step += Policy::step_grain) {
    const double left = std::pow(likely, -step);
    const double estimate = Policy::safety * error * (1 - left) / (std::pow(trusted, step) - 1);
    if (std::max(estimate, left * last.ripple / Policy::ripple_share) < Policy::aim * policy.tolerance) return step;
  }
  return 1;
}

double closing_step(double error, double order, const Policy& policy) {
  const double step = std::log(error / (Policy::aim * policy.tolerance)) / (order * std::log(Policy::growth));
  return std::clamp(step + Policy::step_grain, Policy::shortest_step, 1.0);
}

double foreseen_effort(const std::vector<Rung>& rungs, double step, size_t dimension) {
  constexpr double doubt = 0.85;  // A grid that might just fit is tried.
  const auto seen = [&](size_t back) {
    const Rung& later = rungs[rungs.size() - back];
    return std::pow(later.effort / (rungs[rungs.size() - back - 1].effort + 1), 1 / later.step);
  };
  const double least = std::pow(Policy::growth, dimension + 1);
  const double growth = rungs.size() > 2 ? doubt * std::min(seen(1), seen(2)) : 0;
  return rungs.back().effort * std::pow(std::max(growth, least), step);
}

double foreseen_fullness(const std::vector<Rung>& rungs, double step) {
  const Rung& last = rungs.back();
  const double before = rungs.size() > 1 ? rungs[rungs.size() - 2].fullness : 0;
  return before > 0 ? last.fullness * std::pow(last.fullness / before, step / last.step) : 0;
}

std::optional<double> shown_order(View changes, double highest) {
  if (changes.size() < 2) return std::nullopt;
  const double fall = changes[changes.size() - 2] / changes.back();
  const double order = std::min(highest, std::max(2.0, std::round(std::log(fall) / std::log(Policy::growth))));
  const double ratio = fall / std::pow(Policy::growth, order);
  return ratio > 1 / Policy::order_slack && ratio < Policy::order_slack ? std::optional(order) : std::nullopt;
}

std::optional<Stop> verdict(const std::vector<Rung>& rungs, bool is_rough, const Policy& policy) {
  if (rungs.empty()) return std::nullopt;
  const Rung& last = rungs.back();
  const double goal = std::max(policy.tolerance, is_rough ? policy.rough_tolerance : 0);
  if (is_rough && (last.shows_bounds || (rungs.size() > 1 && last.effort > Policy::dear))) return Stop::converged;
  const bool serves_bounds = is_rough && last.change <= goal;
  if ((last.error <= goal || serves_bounds) && is_smooth(rungs, goal)) return Stop::converged;
  if (has_stalled(rungs, policy)) return Stop::stalled;
  return std::nullopt;
}

}  // namespace sgdcast
