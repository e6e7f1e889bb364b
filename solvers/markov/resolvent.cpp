#include "markov/lattice_solver.hpp"
#include "markov/resolvents.hpp"

namespace sgdcast {
namespace {

constexpr double cheap = 5e8;  // Work for which no iteration is worth its risk.

std::unique_ptr<Resolvent> for_any_chain(const JumpChain& chain, const Grid& grid, double shift, Effort& effort,
                                         double uses) {
  constexpr double largest_factors = 6e7;  // Numbers: 480 MB.
  const auto cost = [&](double work, double entries) {
    return entries <= largest_factors ? work + 2 * uses * entries : inf;
  };
  Envelope envelope(chain, grid);
  const double banded = cost(envelope.work, envelope.offsets.back());
  const double iterative = std::max(cheap, 100 * uses * (3 * chain.cost() + 150.0 * chain.size()));
  // An iteration takes about as many passes as the grid is long, and the first cut leaves a dense front of `reach`
  // nodes.
  const double to_beat = std::min(banded, std::max(cheap, iterative * std::min(1.0, grid.longest() / 100.0)));
  const bool may_pay =
      cost(std::pow(envelope.reach, 3) / 4, 3.0 * square(envelope.reach)) < to_beat || grid.dimension() == 2;
  // Dissection pays only where jumps are short beside the grid.
  if (grid.dimension() > 1 && may_pay && envelope.reach > 30 && chain.packed.empty() &&
      chain.rates.size() < 60 * chain.size()) {
    effort.spend(60.0 * chain.rates.size());
    Dissection order(chain, grid);
    if (cost(order.work, order.entries + square(order.widest)) < to_beat)
      return multifrontal_resolvent(chain, std::move(order), shift, effort);
  }
  if (banded < iterative) return banded_resolvent(chain, std::move(envelope), shift, effort);
  if (banded == inf || chain.packed.empty()) return iterative_resolvent(chain, shift, effort);
  // Only scaling prepares a packed chain, which does not do for a deep well.
  return iterative_resolvent(chain, shift, effort, [&chain, envelope = std::move(envelope), shift, &effort] {
    return banded_resolvent(chain, envelope, shift, effort);
  });
}

}  // namespace

std::unique_ptr<Resolvent> make_resolvent(const JumpChain& chain, const Grid& grid, double shift, Effort& effort,
                                          double uses) {
  const double elimination = grid.dimension() == 3 ? 0.3 * square(chain.rates.size()) : 0;  // About.
  if (!LatticeSolver::suits(chain, grid) || elimination < std::max(cheap, uses * 2 * grid.longest() * chain.cost()))
    return for_any_chain(chain, grid, shift, effort, uses);
  return lattice_resolvent(chain, grid, shift, effort, [&chain, grid, shift, &effort, uses] {
    return for_any_chain(chain, grid, shift, effort, uses);
  });
}

}  // namespace sgdcast
