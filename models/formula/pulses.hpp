#pragma once

#include "formula/program.hpp"

namespace sgdcast {

/// Times in (from, to) that mark the short pulses of the parts of a program that depend on `time_variable` alone: the
/// top of each, and places on its flanks. Between two turning points such a part is monotone and can hide nothing, so
/// the pulses are found among those, whatever operations they are written with. A pulse that has one of the `known`
/// times on it is left out.
Vector find_pulses(const Program& program, size_t time_variable, double from, double to, View known);

}  // namespace sgdcast
