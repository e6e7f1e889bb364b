#pragma once

#include "control/optimise.hpp"
#include "sgdcast/control.hpp"

namespace sgdcast {

/// Stores knot, the multipliers over t (which must be set), and the measures of optimality. Returns the warning
/// not_converged if the search fell short or `replayed` is not what it found.
std::optional<Warning> store_search(Group& group, const OptimalSchedule& found, const ScheduleOptions& options,
                                    double replayed);

/// The same warning, for a search without logarithms.
std::optional<Warning> shortfall(const std::string& method, const OptimalSchedule& found, double replayed);

/// Stores knot_NAME for each control.
void store_knots(Group& group, const Knots& knots, const std::vector<Control>& controls);

/// Throws InputError unless they increase from zero or later.
void check_times(View times);

}  // namespace sgdcast
