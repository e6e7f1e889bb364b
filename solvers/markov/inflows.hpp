#pragma once

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// A chain's `forward`, for one whose neighbouring nodes mostly jump by the same offsets. The jumps that end in a block
/// of nodes are kept by their offset, so that they are gathered by vector instructions.
class Inflows {
 public:
  /// Both must outlive it.
  Inflows(const JumpChain& chain, Effort& effort) : chain_(chain), effort_(effort) {}

  static double cost(const JumpChain& chain) { return 2.5 * chain.rates.size() + 6.0 * chain.size(); }

  void operator()(View masses, Span rate);

  static constexpr size_t block = 8;
  struct Diagonal {
    size_t source;  ///< Of the block's first node, among masses that have a block of zeros before them.
    std::array<double, block> rates;
  };

 private:
  void list();

  const JumpChain& chain_;
  Effort& effort_;
  std::vector<size_t> starts_;  ///< Of each block's diagonals.
  std::vector<Diagonal> diagonals_;
  Vector padded_;
};

}  // namespace sgdcast
