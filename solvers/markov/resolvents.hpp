#pragma once

#include "markov/dissection.hpp"

// The kinds of Resolvent among which `make_resolvent` chooses.
namespace sgdcast {

/// Row i of the factors holds the columns first[i] to last[i], from offsets[i] on.
struct Envelope {
  std::vector<size_t> places;  ///< Of each node; empty for their own order.
  std::vector<size_t> first, last, offsets{0};
  double work = 0;
  size_t reach = 0;  ///< Of the farthest entry from the diagonal.

  Envelope(const JumpChain& chain, const Grid& grid);

  size_t place(size_t node) const { return places.empty() ? node : places[node]; }
};

std::unique_ptr<Resolvent> banded_resolvent(const JumpChain& chain, Envelope envelope, double shift, Effort& effort);
std::unique_ptr<Resolvent> multifrontal_resolvent(const JumpChain& chain, Dissection order, double shift,
                                                  Effort& effort);

/// Makes the one that takes over if an iteration is slow.
using Successor = std::function<std::unique_ptr<Resolvent>()>;
/// The relative residual to which an iteration goes.
constexpr double iterated_residual = 1e-9;

/// For a chain that suits a LatticeSolver.
std::unique_ptr<Resolvent> lattice_resolvent(const JumpChain& chain, Grid grid, double shift, Effort& effort,
                                             Successor next);
std::unique_ptr<Resolvent> iterative_resolvent(const JumpChain& chain, double shift, Effort& effort,
                                               Successor direct = {});

}  // namespace sgdcast
