#include "markov/preview.hpp"

namespace sgdcast {

Preview preview(const std::function<JumpChain()>& build, const Grid& grid, Vector start, Effort& effort) try {
  constexpr double slow = 1e-12;  // Beside the fastest rate: that at which mass that never arrives is taken away.
  const JumpChain chain = build();
  const std::unique_ptr<Resolvent> resolvent = make_resolvent(chain, grid, slow * max_abs(chain.outflow), effort);
  Vector exits = std::move(start);
  Vector times(grid.size(), 1);
  resolvent->forward(exits);
  resolvent->backward(times);
  for (size_t node = 0; node < exits.size(); ++node) exits[node] = std::abs(exits[node] * chain.arrive[node]);
  if (!all_finite(exits) || !all_finite(times) || !(sum(exits) > 0)) return {};
  return {exits, max_abs(chain.lost) > 0 ? inf : max_abs(times)};
} catch (const SolverError&) {
  return {};
}

Grid graded_to_exits(Grid grid, View exits) {
  constexpr double reach = 3;      // Of a focus, in deviations of the exits,
  constexpr double narrowest = 3;  // and at least in cells.
  constexpr double more = 1.7;     // The cells that it adds at its centre, over those that were there.
  const Grid plain = grid;
  for (size_t i = 0; !exits.empty() && i < grid.dimension(); ++i) {
    Axis& axis = grid.axes[i];
    if (axis.is_periodic() || (!axis.map.foci.empty() && axis.faces.empty())) continue;
    const Vector places = axis.nodes();
    Vector shares(axis.cells);
    for (size_t node = 0; node < exits.size(); ++node) shares[plain.index(node, i)] += exits[node];
    scale(shares, 1 / sum(shares));
    const double mean = dot(shares, places);
    double variance = 0;
    for (size_t k = 0; k < places.size(); ++k) variance += shares[k] * square(places[k] - mean);
    const double width = std::max(reach * std::sqrt(variance), narrowest * axis.width(mean));
    if (width > axis.length() / 2) continue;
    axis.focus(mean, width, more * width / axis.width(mean));
    axis.cells = plain.axes[i].cells;
  }
  return grid;
}

}  // namespace sgdcast
