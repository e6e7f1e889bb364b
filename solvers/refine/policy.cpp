#include "refine/policy.hpp"

namespace sgdcast {
namespace {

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
         (rungs.size() > 1 && std::abs(ripple - rungs[rungs.size() - 2].ripple) < Policy::lasting_ripple * ripple);
}

}  // namespace

double refinement_error(View changes, double order) {
  if (changes.empty()) return inf;
  double last = changes.back();
  if (changes.size() == 1) return order > 0 && last < Policy::rounding ? last : inf;
  const double before = changes[changes.size() - 2];
  if (order == 0) return std::max(last, before / 2);
  // Where a coefficient jumps, a low-order scheme's error depends on the jump's place in its cell, and can dip by luck.
  if (order < 3 && before < inf) last = std::max(last, before / std::pow(Policy::growth, order + 1));
  const double fall = std::min(before < inf && last > 0 ? before / last : 0, std::pow(Policy::growth, order));
  return or_inf(Policy::safety * last / (std::max(fall, Policy::least_fall) - 1));
}

bool shows_order(View changes, double order) {
  if (changes.size() < 2) return false;
  const double ratio = changes[changes.size() - 2] / changes.back() / std::pow(Policy::growth, order);
  return ratio > 1 / Policy::order_slack && ratio < Policy::order_slack;
}

std::optional<Stop> verdict(const std::vector<Rung>& rungs, bool is_rough, const Policy& policy) {
  if (rungs.empty()) return std::nullopt;
  const Rung& last = rungs.back();
  const double goal = std::max(policy.tolerance, is_rough ? policy.rough_tolerance : 0);
  if (is_rough && (last.is_cramped || (rungs.size() > 1 && last.effort > Policy::dear))) return Stop::converged;
  const bool serves_bounds = is_rough && last.change <= goal;
  if ((last.error <= goal || serves_bounds) && is_smooth(rungs, goal)) return Stop::converged;
  if (has_stalled(rungs, policy)) return Stop::stalled;
  return std::nullopt;
}

}  // namespace sgdcast
