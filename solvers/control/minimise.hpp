#pragma once

#include <functional>

#include "core/numbers.hpp"

// Bound-constrained searches by NLopt. Each returns the best point it saw, whatever made it stop. f may be inf.
// They throw SolverError if NLopt will not search.
namespace sgdcast {

struct Minimum {
  Vector at;
  double value = inf;
  Vector gradient;
  size_t evaluations = 0;
};

/// L-BFGS, for variables scaled so that the curvature is about one. It stops when eight evaluations together have
/// gained less than `tolerance`, or the projected gradient promises less than a tenth of that.
Minimum minimise_smooth(const std::function<double(View x, Span gradient)>& f, Vector start, View low, View high,
                        double tolerance, size_t max_evaluations);

/// Without derivatives, for one or two variables: the best point of a lattice with these counts, then a local search.
Minimum minimise_few(const std::function<double(View x)>& f, View low, View high, std::span<const size_t> counts);

/// The gradient without the parts that point out of the bounds.
Vector projected_gradient(const Minimum& minimum, View low, View high);

}  // namespace sgdcast
