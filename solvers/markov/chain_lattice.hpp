#pragma once

#include "grid/effort.hpp"
#include "grid/grid.hpp"

namespace sgdcast {

/// The grid on which to solve a chain in place of this one.
///
/// Under sign updates, or steps of a few sizes, a chain that starts from a point never leaves a lattice. Shared among
/// other nodes its atoms would be smeared, alike on all coarse grids. So if all jumps within the bounds are whole
/// steps of a lattice that can be afforded, this gives that lattice, with the grid's fineness. Otherwise it gives the
/// grid. `rates` are all that the chain takes, or empty if they are many.
Grid lattice_for(const UpdateChain& chain, View rates, const DensityProblem& problem, const GridOptions& options,
                 Grid grid, Effort& effort);

}  // namespace sgdcast
