#pragma once

#include "core/numbers.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// The controls at a time; constant outside the knots.
void controls_at(const Knots& knots, double time, Span controls);

/// The same controls on other knots.
Knots resampled(const Knots& knots, const Vector& times);

struct Horizon {
  double begin;
  double end;
  bool is_discrete;  ///< Knots then lie on whole steps.
  double typical;    ///< Of the first control.
};

/// At most `count` times across the window. `last` is the schedule so far, if there is one, and `mesh` its time steps.
Vector placed_knots(const Horizon& window, size_t count, const Knots& last = {}, View mesh = {});

}  // namespace sgdcast
