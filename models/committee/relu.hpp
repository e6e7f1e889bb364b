#pragma once

#include "committee/averages.hpp"

namespace sgdcast {

/// The averages for rectified units, from orthant probabilities. That of four fields is a quadrature. A ridge of 1e-13
/// keeps parallel fields apart, so the averages are good to about 1e-9.
std::unique_ptr<Averaging> relu_averaging(size_t students, size_t sounding, size_t fields, double noise_variance);

}  // namespace sgdcast
