#pragma once

#include "grid/frames.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// A density's values on the nodes of some axes: (frame, node).
struct Picture {
  std::vector<Vector> axes;
  Vector values;                    ///< Empty if `stored` is set.
  std::shared_ptr<Storage> stored;  ///< Holds pictures too large for memory.
  bool is_spiky = false;            ///< It may only be interpolated linearly.
};

constexpr size_t largest_held_density = 1U << 22U;

struct Drawing {
  double tolerance = inf;       ///< The nodes are made fine enough for cubic interpolation to keep to it,
  double mass_tolerance = inf;  ///< and for the trapezoid rule on uneven axes to keep the mass to this.
  bool fills_troughs = false;   ///< The ringing about atoms is levelled, by moving mass no further than it must go.
  Matrix offsets;  ///< (frame, axis), of a grid that travels. The axes then cover every place where it was.
};

Picture picture_of(const Frames& frames, const Drawing& drawing, const DensityProblem& problem,
                   const GridOptions& options);

/// Of the frames of a weight and its step, at these weights.
Picture phase_picture(const Frames& phase, const Vector& weights, const GridOptions& options);

}  // namespace sgdcast
