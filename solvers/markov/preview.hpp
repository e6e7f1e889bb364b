#pragma once

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// What a rough grid shows of a passage, by which finer ones are laid out.
struct Preview {
  Vector exits;          ///< The mass that enters the target from each node; empty if that could not be found.
  Vector visits;         ///< The time spent at each, outside the target.
  Vector stakes;         ///< How much the mean time rests on the jumps from each node.
  double longest = inf;  ///< Of the mean times from all nodes.
};

Preview preview(const JumpChain& chain, const Grid& grid, Vector start, Effort& effort);

}  // namespace sgdcast
