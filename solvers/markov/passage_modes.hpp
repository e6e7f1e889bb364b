#pragma once

#include "linear/arnoldi.hpp"
#include "markov/passage_future.hpp"

namespace sgdcast {

/// The mass that is still to arrive, from some time on, as a sum of exponentials.
struct PassageModes {
  Exponentials left;
  double from;   ///< Little arrives before it.
  double until;  ///< A tenth of the tolerance is then left, and the sum is not to be trusted for its digits.
};

/// For masses that follow one chain for ever, from no later than `first_output` on. Nothing if the chain does not suit
/// a LatticeSolver, or a few dozen exponentials do not give the survival and the density well within the tolerance.
std::optional<PassageModes> passage_modes(const PassageFuture& future, const Grid& grid, View masses,
                                          double first_output, double tolerance, Effort& effort);

}  // namespace sgdcast
