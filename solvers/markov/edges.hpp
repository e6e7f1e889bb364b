#pragma once

#include "core/numbers.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// On a line, cuts up the landings on either side of a target's edge, so that the edge is met between them. Their
/// weights become zero, and the parts are appended with their labels. It does so only within a run of at least `fewest`
/// landings in order, which stand for the stretches between them.
void split_at_edges(const Condition& target, size_t fewest, Vector& landings, Vector& weights, Vector& labels);

}  // namespace sgdcast
