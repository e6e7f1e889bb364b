#pragma once

#include "core/numbers.hpp"

namespace sgdcast {

/// Each grid has this many times the cells of the one before, on every axis.
constexpr double refinement = 1.5;

/// The error of the finest grid, from the changes between successive grids.
///
/// It uses the order that the last two changes show, up to `order`, with a safety factor of two. Changes that do not
/// shrink are taken at face value and more. A scheme of order 0 converges erratically, and must show two small changes
/// in a row.
inline double refinement_error(View changes, double order) {
  if (changes.empty()) return inf;
  const double last = changes.back();
  if (changes.size() == 1) return order > 0 && last < 1e-11 ? last : inf;
  const double before = changes[changes.size() - 2];
  if (order == 0) return std::max(last, before / 2);
  const double ratio = std::clamp(before < inf && last > 0 ? before / last : 0, 1.6, std::pow(refinement, order));
  return or_inf(2 * last / (ratio - 1));
}

}  // namespace sgdcast
