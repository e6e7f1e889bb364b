#pragma once

#include "grid/grid.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// The answer of a passage from every node. Inside the target, that of a chain goes on smoothly.
struct PassageFields {
  Grid grid;
  Matrix committors;           ///< (target, node)
  Vector time;                 ///< The mean of the runs that arrive, or inf.
  Vector miss;                 ///< The chance of never arriving.
  std::vector<char> is_rough;  ///< The fields may have a corner within a cell of the node.
};

/// The largest difference, within a window and outside the target: of the committors, and of the mean time over its
/// largest value.
double fields_change(const PassageFields& coarse, const PassageFields& fine, const Condition& target,
                     const Box& window);

struct FieldPicture {
  std::vector<Vector> axes;
  Vector committor;  ///< (target, node)
  Vector mean_time;
};

/// On the nodes within the window, with the target's own values inside it.
FieldPicture picture_of(const PassageFields& fields, const Condition& target, const Box& window);

}  // namespace sgdcast
