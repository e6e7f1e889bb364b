#pragma once

#include <Eigen/Core>
#include <vector>

// A diffusion tensor, in cells, as a weighted sum of second differences along steps of the lattice.
namespace sgdcast {

struct Direction {
  Eigen::Vector3d step;
  double weight;
};

/// With positive weights, by Selling's reduction. The steps grow long where the tensor is nearly singular, or the cells
/// are far from square.
void selling_directions(const Eigen::Matrix3d& tensor, size_t dimension, std::vector<Direction>& directions);

/// Along the axes and the diagonals of the faces. Half of those have negative weights.
void compact_directions(const Eigen::Matrix3d& tensor, size_t dimension, std::vector<Direction>& directions);

}  // namespace sgdcast
