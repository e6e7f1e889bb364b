#pragma once

#include "refine/ladder.hpp"

namespace sgdcast {

/// How to find out whether the edges of a grid change an answer.
template <class Answer>
struct Bounds {
  enum class Kind {
    walls,    ///< They belong to the problem.
    given,    ///< They stay, and the summary says whether they matter.
    guessed,  ///< They are widened until they do not.
  } kind = Kind::walls;

  /// The grid with more cells at its edges; nothing if the answer shows that they are far enough out.
  std::function<std::optional<Grid>(const Solved<Answer>& solved, int round)> widen;
  /// Whether `widen` looks at the answer. Finer grids can then show more, and it is asked about the last one too.
  bool sees_edges = false;
  /// Optional, for guessed bounds: whether to go on from the wider answer, which it may replace. By default, always.
  std::function<bool(const Answer& narrow, Solved<Answer>& wider)> goes_on;
  /// Optional: the grid from which to climb, given a coarse one within bounds that were widened, or
  /// that were judged without seeing the edges.
  std::function<Grid(Grid coarse, bool bounds_matter)> prepare;
};

/// Widens `solved` for as long as that changes it, at the same cells, whose own error cancels in the comparison.
/// `rounds` counts the widenings that were kept. Returns whether the bounds still matter.
template <class Answer>
bool settle_bounds(const Scheme<Answer>& scheme, const Bounds<Answer>& bounds, const Policy& policy, Effort& effort,
                   Solved<Answer>& solved, int& rounds) {
  const bool is_given = bounds.kind == Bounds<Answer>::Kind::given;
  for (; std::optional<Grid> grid = bounds.widen(solved, rounds); ++rounds) {
    if (rounds == policy.widenings || grid->size() > max_grid_cells) return true;
    try {
      Solved<Answer> wider{scheme.solve(*grid, effort), *grid, solved.summary};
      if (is_given) return scheme.distance(solved.answer, wider.answer) > policy.tolerance;
      if (bounds.goes_on && !bounds.goes_on(solved.answer, wider)) return false;
      solved = std::move(wider);
    } catch (const InputError&) {  // The model ends at the bounds, which is a fault only if mass was seen to go there.
      if (is_given || !bounds.sees_edges) return false;
      throw;
    } catch (const SolverError&) {
      return bounds.sees_edges || !is_given;
    }
  }
  return false;
}

/// Settles the bounds on a rough grid, and then refines within them to the tolerance.
template <class Answer>
Solved<Answer> refine(const Scheme<Answer>& scheme, const Bounds<Answer>& bounds, const Grid& first,
                      const Policy& policy, Effort& effort) {
  using Kind = Bounds<Answer>::Kind;
  const auto prepared = [&](Grid grid, bool matter) {
    for (size_t i = 0; policy.is_fixed && i < grid.dimension(); ++i) grid.axes[i].cells = first.axes[i].cells;
    return bounds.prepare && !policy.is_fixed ? bounds.prepare(std::move(grid), matter) : grid;
  };
  if (bounds.kind == Kind::walls) return Ladder(scheme, first, policy, effort).climb();
  std::optional<Ladder<Answer>> ladder(std::in_place, scheme, first, policy, effort);
  bool is_rough = bounds.kind == Kind::guessed || !bounds.sees_edges;
  Solved<Answer> solved = ladder->climb(is_rough);
  for (int rounds = 0;; is_rough = false) {
    const int before = rounds;
    bool& matter = solved.summary.bounds_matter;
    if (is_rough || (bounds.sees_edges && !matter))
      matter = settle_bounds(scheme, bounds, policy, effort, solved, rounds);
    if (!is_rough && rounds == before) return solved;
    if (rounds > before || !bounds.sees_edges) {
      const int back = bounds.sees_edges && solved.summary.rungs.size() > 2 ? 2
                       : solved.summary.rungs.size() > 1                    ? 1
                                                                            : 0;
      ladder.emplace(scheme, prepared(grid_at(solved.grid, -back), matter), policy, effort);
    }
    try {
      Solved<Answer> next = ladder->climb();
      next.summary.bounds_matter = matter;
      if (next.summary.error == inf && solved.summary.error < inf) throw OutOfEffort();
      solved = std::move(next);
    } catch (const OutOfEffort&) {
      if (policy.is_fixed) throw;
      solved.summary.stop = Stop::out_of_effort;
      return solved;
    }
  }
}

}  // namespace sgdcast
