#pragma once

#include <memory>

#include "linear/gradient_noise.hpp"

// Both take the data in the eigenbasis: one row a sample, with its residual in a last column.
namespace sgdcast {

/// The true fourth moments. One product costs O(rows N^2) through the data, or O(N^4) through a table of the moments;
/// the table is built if `products` of them would repay it.
std::shared_ptr<const GradientNoise> data_noise(std::shared_ptr<const Matrix> samples, Vector eigenvalues,
                                                double products);

/// The measured E x_i^2 x_j^2 and E r^2 x_i^2 alone. One product costs O(N^2).
std::shared_ptr<const GradientNoise> diagonal_data_noise(const Matrix& samples, Vector eigenvalues);

/// Rough count of arithmetic for setting up `data_noise` and applying it `products` times.
double data_noise_cost(size_t rows, size_t modes, double products);

}  // namespace sgdcast
