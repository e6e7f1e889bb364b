#pragma once

#include "core/numbers.hpp"

namespace sgdcast {

/// Each grid has this many times the cells of the one before, on every axis.
constexpr double refinement = 1.5;

/// Whether the last four changes have failed to halve the one before them.
inline bool has_stalled(View changes) {
  return changes.size() > 4 && changes.back() < inf &&
         std::ranges::min(changes.last(4)) > changes[changes.size() - 5] / 2;
}

/// The error of the finest grid, from the changes between successive grids.
///
/// It uses the order that the last two changes show, up to `order`, with a safety factor of two. Changes that do not
/// shrink are taken at face value and more. A scheme of order 0 converges erratically, and must show two small changes
/// in a row.
inline double refinement_error(View changes, double order) {
  if (changes.empty()) return inf;
  double last = changes.back();
  if (changes.size() == 1) return order > 0 && last < 1e-11 ? last : inf;
  const double before = changes[changes.size() - 2];
  if (order == 0) return std::max(last, before / 2);
  // Where a coefficient jumps, a low-order scheme's error depends on the jump's place in its cell, and can dip by luck.
  if (order < 3 && before < inf) last = std::max(last, before / std::pow(refinement, order + 1));
  const double ratio = std::clamp(before < inf && last > 0 ? before / last : 0, 1.6, std::pow(refinement, order));
  return or_inf(2 * last / (ratio - 1));
}

}  // namespace sgdcast
