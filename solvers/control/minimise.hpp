#pragma once

#include "control/quasi_newton.hpp"

namespace sgdcast {

/// Without derivatives, for one or two variables: the best point of a lattice with these counts, then a local search
/// by NLopt. f may be inf. Throws SolverError if NLopt will not search.
Minimum minimise_few(const std::function<double(View x)>& f, View low, View high, std::span<const size_t> counts);

}  // namespace sgdcast
