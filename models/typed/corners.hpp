#pragma once

#include "control/optimise.hpp"
#include "typed/typed_ode.hpp"

namespace sgdcast {

/// A cost such as abs(u) makes u rest on zero, where a search by gradients stalls. So each such control is searched as
/// the difference of two from zero, with their sum for its size. Nothing if there is no such control, or if the best
/// schedule has both parts on at once, which no control can do.
std::optional<OptimalSchedule> schedule_by_parts(const TypedOde& equations, const Vector& start, View times,
                                                 const Observer& observer);

}  // namespace sgdcast
