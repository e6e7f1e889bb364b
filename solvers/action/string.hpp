#pragma once

#include <functional>

#include "linear/matrix.hpp"

namespace sgdcast {

/// Lets a polygon of (point, component) slide with a drift, while its ends stay and its chords stay equal. It comes to
/// rest on a way from one attractor to the next over a saddle, and leaves any summit.
Matrix rested_string(Matrix points, const std::function<Vector(View)>& drift);

}  // namespace sgdcast
