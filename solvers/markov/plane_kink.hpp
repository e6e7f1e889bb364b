#pragma once

#include "grid/grid.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

struct NodeArrivals {
  Vector chances;
  bool is_shared = false;  ///< They come from the target's shares, since the jumps are long enough.
};

/// The chance that one update arrives, for each target.
struct NextArrivals {
  std::function<std::vector<Vector>(const Matrix& states)> from_states;          ///< By asking each draw.
  std::function<std::vector<NodeArrivals>(std::span<const size_t>)> from_nodes;  ///< As the chain has it.
};

/// (target, node): what a node takes of the mass that lands on it, beyond its share of the target.
///
/// Where the jumps have a peak, as those of LMS have, the chance to arrive in one update has an infinite slope at the
/// edge, and so has every answer, in proportion. No interpolation follows that, and the error is of second order. It is
/// the integral, outside the target, of that chance less its interpolant, and is here taken finely and made up for.
/// That needs jumps of about a cell or more. `outside` is the share of each node that lies there.
Matrix kink_shares(const Grid& grid, const Condition& target, View outside, size_t targets,
                   const NextArrivals& arrivals);

}  // namespace sgdcast
