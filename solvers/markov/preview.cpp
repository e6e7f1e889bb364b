#include "markov/preview.hpp"

namespace sgdcast {

Preview preview(const JumpChain& chain, const Grid& grid, Vector start, Effort& effort) try {
  constexpr double slow = 1e-12;  // Beside the fastest rate: that at which mass that never arrives is taken away.
  const double shift = slow * max_abs(chain.outflow);
  const std::unique_ptr<Resolvent> resolvent = make_resolvent(chain, grid, shift, effort);
  Vector visits = std::move(start);
  Vector times(grid.size(), 1);
  resolvent->forward(visits);
  resolvent->backward(times);
  Vector exits(visits.size());
  Vector stakes(visits.size());
  for (size_t node = 0; node < exits.size(); ++node) {
    double change = std::abs(chain.arrive[node] * times[node]);
    chain.for_each_jump(node, [&](size_t to, double rate) { change += std::abs(rate * (times[to] - times[node])); });
    stakes[node] = std::abs(visits[node]) * change;
    exits[node] = std::abs(visits[node] * chain.arrive[node]);
    if (std::abs(chain.outflow[node]) < shift) visits[node] = 0;
  }
  if (!all_finite(exits) || !all_finite(times) || !(sum(exits) > 0)) return {};
  return {exits, visits, stakes, max_abs(chain.lost) > 0 ? inf : max_abs(times)};
} catch (const SolverError&) {
  return {};
}

}  // namespace sgdcast
