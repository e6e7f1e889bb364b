#include "ensemble/walls.hpp"

#include "core/numbers.hpp"

namespace sgdcast {
namespace {

bool is_absorbed(double x, std::array<double, 2> bounds, std::array<Wall, 2> walls) {
  return (x < bounds[0] && walls[0] == Wall::absorbing) || (x > bounds[1] && walls[1] == Wall::absorbing);
}

// Whether `test` holds for any of the boxes onto which the walls fold this one. True if it passes an absorbing wall.
template <class Test>
bool any_fold(Box box, const GridOptions& grid, const Test& test) {
  for (size_t i = 0; i < box.size(); ++i) {
    const auto [from, to] = box[i];
    const auto [low, high] = grid.bounds[i];
    if (!(from < low || to > high)) continue;
    if (is_absorbed(from, grid.bounds[i], grid.walls[i]) || is_absorbed(to, grid.bounds[i], grid.walls[i])) return true;
    const double first = folded(from, grid.bounds[i], grid.walls[i]);
    const double last = folded(to, grid.bounds[i], grid.walls[i]);
    if (grid.walls[i][0] != Wall::periodic) {
      box[i] = {from < low && to >= low ? low : std::min(first, last),
                to > high && from <= high ? high : std::max(first, last)};
    } else if (to - from >= high - low) {
      box[i] = grid.bounds[i];
    } else if (first <= last) {
      box[i] = {first, last};
    } else {
      box[i] = {low, last};
      if (any_fold(box, grid, test)) return true;
      box[i] = {first, high};
    }
  }
  return test(box);
}

}  // namespace

double folded(double x, std::array<double, 2> bounds, std::array<Wall, 2> walls) {
  const auto [low, high] = bounds;
  if (x >= low && x <= high) return x;
  if (walls[0] == Wall::periodic) return x - (high - low) * std::floor((x - low) / (high - low));
  return std::clamp(2 * (x < low ? low : high) - x, low, high);
}

Condition unfolded(const Condition& target, const GridOptions& grid) {
  if (grid.walls.empty()) return target;
  Condition seen = [target, &grid](View points, Span values) {
    Vector point(grid.walls.size());
    for (size_t k = 0; k < values.size(); ++k) {
      bool is_lost = false;
      for (size_t i = 0; i < point.size(); ++i) {
        const double x = points[i * values.size() + k];
        const auto [low, high] = grid.bounds[i];
        const double hair = 1e-9 * (high - low);
        const bool leaves = is_absorbed(x, grid.bounds[i], grid.walls[i]);
        point[i] = leaves ? std::clamp(x, low - hair, high + hair) : folded(x, grid.bounds[i], grid.walls[i]);
        is_lost = is_lost || leaves;
      }
      target(point, values.subspan(k, 1));
      if (is_lost && values[k] == 0) values[k] = -1;
    }
  };
  seen.enclose = [target, &grid](const Box& box) {
    return Extremes{0, any_fold(box, grid, [&](const Box& part) { return target.enclose(part).high > 0; }) ? 1.0 : 0.0};
  };
  if (!target.motion) return seen;
  seen.motion = std::make_shared<const Condition::Motion>(
      Condition::Motion{[motion = target.motion, &grid](double time) { return unfolded(motion->at(time), grid); },
                        [motion = target.motion, &grid](const Box& box, double from, double to) {
                          return any_fold(box, grid, [&](const Box& part) { return motion->changes(part, from, to); });
                        },
                        target.motion->breakpoints});
  return seen;
}

}  // namespace sgdcast
