#pragma once

#include "core/schedule.hpp"

namespace sgdcast {

enum class Shape { linear, cosine, wsd };

/// From `peak` at t = 0 down to zero at t = end. `wsd` holds the peak, then falls linearly over the last
/// `decay_fraction` of the time.
SchedulePtr shaped_schedule(Shape shape, double peak, double end, double decay_fraction);

}  // namespace sgdcast
