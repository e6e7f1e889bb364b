#pragma once

#include <complex>

#include "core/numbers.hpp"

namespace sgdcast {

/// sum_k x_k exp(-2 pi i j k / size) for j = 0 ... size/2. `x` is padded with zeros, and `size` is a multiple of four.
std::vector<std::complex<double>> real_transform(View x, size_t size);

/// The even sequence with this real transform, up to half its period.
Vector even_sequence(View transform);

}  // namespace sgdcast
