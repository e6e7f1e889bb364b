#pragma once

#include <functional>
#include <optional>

#include "control/knots.hpp"
#include "sgdcast/random.hpp"

// First guesses for a schedule.
namespace sgdcast {

/// `peak` times the typical controls, falling to a twentieth of that over the last `share` of the window.
Knots held_then_lowered(const std::vector<Control>& controls, const Vector& times, double peak, double share);

/// The best two, by `value`, of the typical controls with a long fall and of the peaks that beat their neighbours. A
/// value below `decisive` ends the screening.
std::vector<Knots> screened_starts(const std::vector<Control>& controls, const Vector& times,
                                   const std::function<double(const Knots&)>& value, double decisive);

/// The last knot before which there is next to none of the `activity` between the knots.
double idle_time(const Knots& knots, View activity);

/// The schedule from the knot at `from` on, begun earlier by `gain` in place of what was there. The time gained goes
/// mostly to where the first control is low.
Knots stretched(const Knots& knots, double from, double gain);

/// With a knot at every step from 1 to `end`: short steps of the first control with long ones between them, in nine
/// rhythms and then at random. The other controls are those of `smooth`.
std::vector<Knots> alternating_starts(const Control& control, const Knots& smooth, double end);

/// With a knot at every step: one step of the first control moved to another place, or given another length.
Knots shaken(const Control& control, Knots knots, Random& random);

/// The best schedule of one control that holds for a while, at least `shortest`, and then falls as 1/t. Nothing unless
/// it holds for at most a quarter of the window, and its value is below `rival`.
std::optional<Knots> early_annealing(const Horizon& window, double highest, double shortest,
                                     const std::function<double(const Knots&)>& value, double rival);

}  // namespace sgdcast
