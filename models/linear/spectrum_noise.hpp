#pragma once

#include <memory>

#include "linear/gradient_noise.hpp"

namespace sgdcast {

/// Inputs independent of the output noise: noise_i = l_i ((kurtosis - 2) l_i U_i + sum_j l_j U_j + variance c).
/// Exact for Gaussian inputs (kurtosis 3), and in one dimension for any law with E x^4 = kurtosis R^2.
/// Every operation is linear in the number of modes.
std::shared_ptr<const GradientNoise> spectrum_noise(Vector eigenvalues, double variance, double kurtosis = 3);

}  // namespace sgdcast
