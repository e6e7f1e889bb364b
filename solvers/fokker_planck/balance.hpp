#pragma once

#include "fokker_planck/coefficients.hpp"

namespace sgdcast {

/// (axis, node): the Peclet number of the link to the next node along the axis, as an integral that is good to a small
/// share of the tolerance however coarse the grid. So the depth of a well is right before its shape is. It is not
/// finite where there is no link or no noise. The matrix is empty if the model is only sampled, and may then be dear or
/// rough.
Matrix link_peclets(const DriftDiffusion& model, const Grid& grid, double tolerance, Effort& effort);

/// The masses at which no link carries a flow, if there are such: if the drift comes from a potential. They are found
/// in logarithms, which hold barriers of any height.
std::optional<Vector> balanced_masses(const GridCoefficients& coefficients, const Matrix& peclets, double tolerance);

}  // namespace sgdcast
