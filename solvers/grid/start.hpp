#pragma once

#include "grid/grid.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// Weighted points; `points` is (point, axis).
struct Cloud {
  Matrix points;
  Vector weights;
};

/// Masses that keep the cloud's moments below the order `width`. They may be negative if it is above two.
Vector deposit(const Grid& grid, const Cloud& cloud, size_t width);

/// Masses of total one for a Gaussian cut off at the walls. A Gaussian narrower than the cells, or a point (an empty
/// covariance), is deposited with the given width.
Vector gaussian_masses(const Grid& grid, View mean, View covariance, size_t width);

/// False for a point, and for a Gaussian that is flat in some direction.
bool has_density(View covariance, size_t dimension);

Matrix square_matrix(View values, size_t size);

}  // namespace sgdcast
