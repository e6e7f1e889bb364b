#include "markov/resolvents.hpp"

namespace sgdcast {

std::unique_ptr<Resolvent> make_resolvent(const JumpChain& chain, const Grid& grid, double shift, Effort& effort,
                                          double uses) {
  constexpr double largest_factors = 6e7;  // Numbers: 480 MB.
  const auto cost = [&](double work, double entries) {
    return entries <= largest_factors ? work + 2 * uses * entries : inf;
  };
  Envelope envelope(chain, grid);
  const double banded = cost(envelope.work, envelope.offsets.back());
  const double iterative = std::max(5e8, 100 * uses * (3 * chain.cost() + 150.0 * chain.size()));
  // Dissection pays only where jumps are short beside the grid.
  if (grid.dimension() > 1 && envelope.reach > 30 && chain.rates.size() < 60 * chain.size()) {
    effort.spend(60.0 * chain.rates.size());
    Dissection order(chain, grid);
    if (cost(order.work, order.entries + square(order.widest)) < std::min(banded, iterative))
      return multifrontal_resolvent(chain, std::move(order), shift, effort);
  }
  return banded < iterative ? banded_resolvent(chain, std::move(envelope), shift, effort)
                            : iterative_resolvent(chain, shift, effort);
}

}  // namespace sgdcast
