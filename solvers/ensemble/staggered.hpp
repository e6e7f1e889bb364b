#pragma once

#include "ensemble/ensemble.hpp"

namespace sgdcast {

/// The same updates, but each run shows an earlier state, by a lag of its own of up to an eighth of the time `end`. A
/// chain on a lattice may cycle for ever, as between its even and odd nodes, and its equilibrium is the mean over the
/// cycle.
std::shared_ptr<const StochasticProcess> staggered(std::shared_ptr<const StochasticProcess> process, double end);

}  // namespace sgdcast
