#pragma once

#include "core/schedule.hpp"
#include "formula/program.hpp"

namespace sgdcast {

constexpr size_t max_breakpoints = 100'000;

/// The times in (from, to) at which a part of the program that depends on `time_variable` alone jumps or has a corner,
/// those at which a term exp(-x) rises above e^-16 or e^-1, or a tanh, erf or sigmoid leaves its limits, and those that
/// `find_pulses` adds. Interval arithmetic finds them, so a pulse is never too short to be seen. Throws InputError
/// above `max_breakpoints`.
Vector find_breakpoints(const Program& program, size_t time_variable, double from, double to);

/// A formula in variable 0.
SchedulePtr formula_schedule(const Formula& formula);

}  // namespace sgdcast
