#pragma once

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// What a rough grid shows of a passage, by which finer ones are laid out.
struct Preview {
  Vector exits;          ///< The mass that enters the target from each node; empty if that could not be found.
  double longest = inf;  ///< Of the mean times from all nodes.
};

Preview preview(const std::function<JumpChain()>& build, const Grid& grid, Vector start, Effort& effort);

/// With as many cells, but more of them about where the target is entered.
Grid graded_to_exits(Grid grid, View exits);

}  // namespace sgdcast
