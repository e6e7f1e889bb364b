#pragma once

#include <functional>

namespace sgdcast {

/// Called now and then, on the calling thread, with the fraction of the work done. Returning false stops the solver.
/// An empty observer is allowed everywhere.
using Observer = std::function<bool(double fraction)>;

}  // namespace sgdcast
