#pragma once

#include "control/descent.hpp"
#include "control/optimise.hpp"

// The course of a search without logarithms, where nothing is known of the controls but their bounds.
namespace sgdcast {

/// The best constant controls, from a scan and searches from its best few points. The value is inf if all diverge.
Candidate best_constants(Descent& descent);

/// The best schedule on the first knots, from the best constants, a falling schedule and the guesses.
Candidate first_schedule(Descent& descent);

/// Shortens the steps, and adds knots where there is most to gain, until the gap is within the tolerance. A single knot
/// stays alone. `times` are those of the multipliers.
OptimalSchedule close_gap(Descent& descent, Candidate best, View times, bool may_jump);

}  // namespace sgdcast
