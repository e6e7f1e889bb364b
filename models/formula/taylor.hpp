#pragma once

#include "formula/program.hpp"

namespace sgdcast {

/// The product of two power series, cut off at their length.
Vector series_product(View a, View b);

/// The first `length` Taylor coefficients of a program's first formula in variable 0, about `point`, which holds every
/// variable. At a corner or a jump they are those of one side.
Vector taylor_coefficients(const Program& program, View point, size_t length);

}  // namespace sgdcast
