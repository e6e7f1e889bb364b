#pragma once

#include "linear/matrix.hpp"

namespace sgdcast {

/// A covariance as it was meant before its digits were rounded: each negative eigenvalue is set to zero. Nothing if one
/// is below -1e-4 times the largest.
std::optional<Matrix> as_covariance(const Matrix& a);

}  // namespace sgdcast
