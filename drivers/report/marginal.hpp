#pragma once

#include "report/arrays.hpp"
#include "report/axis.hpp"

namespace sgdcast::report {

/// The axes of a group's density: its dimensions but time and the keys of a sweep.
Names density_axes(const Result& result, const Group& group);

/// The density at a position, integrated over all axes but `kept`, and row-major over those. It reads a row at a time.
Vector marginal(const Group& group, const Names& axes, const Names& kept, Position at);

/// The interval that holds nearly all of a density's mass, with some room. Heavy tails do not stretch it.
Extent bulk(View points, View density);

}  // namespace sgdcast::report
