#pragma once

#include <functional>

#include "core/numbers.hpp"
#include "sgdcast/control.hpp"

// First guesses for a schedule, on knots at the given times.
namespace sgdcast {

/// `peak` times the typical controls, falling to a twentieth of that over the last `share` of the window.
Knots held_then_lowered(const std::vector<Control>& controls, const Vector& times, double peak, double share);

/// The best two, by `value`, of the typical controls with a long fall and of the peaks that beat their neighbours. A
/// value below `decisive` ends the screening.
std::vector<Knots> screened_starts(const std::vector<Control>& controls, const Vector& times,
                                   const std::function<double(const Knots&)>& value, double decisive);

}  // namespace sgdcast
