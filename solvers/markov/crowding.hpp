#pragma once

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// A diffusion's chain on some grid, with the masses of its start.
using ChainOn = std::function<std::pair<JumpChain, Vector>(const Grid& grid)>;

/// A first grid for a ladder, with most of its cells about where the target is entered, the paths that arrive early,
/// and the places where time is spent. Sides beyond which less than a share `slight` of the time is spent are cut off.
Grid crowded_to_paths(const Grid& grid, const ChainOn& chain_on, double slight, Effort& effort);

}  // namespace sgdcast
