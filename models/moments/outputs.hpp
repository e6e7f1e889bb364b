#pragma once

#include "descent/dataset.hpp"

// Row i has features x_i and K outputs, each the product of x_i with its own vector of weights. For normal weights the
// outputs are normal too. Arrays over rows are (row, output) or (row, output, output).
namespace sgdcast {

struct OutputLaw {
  Matrix mean;
  Matrix covariance;
};

/// `covariance` may have further rows and columns after the weights'.
OutputLaw output_law(const Matrix& inputs, size_t outputs, View mean, const Matrix& covariance);

/// The mean over rows of  A_i (x) x_i x_i',  for symmetric A_i.
Matrix lifted(const Matrix& inputs, const Matrix& each);

/// Of the residual, which is the prediction less the target.
struct Residuals {
  Matrix mean;
  Matrix slope;  ///< Its mean derivative by the outputs.
  Matrix second;
};

/// A sigmoid is averaged over 12 Gauss-Hermite nodes, and a softmax over 2K points along the Cholesky factor.
Residuals mean_residuals(const OutputLaw& law, const Matrix& targets, bool is_logistic);

/// The mean cross-entropy and accuracy over the rows.
std::array<double, 2> mean_scores(const OutputLaw& law, const Matrix& targets);

}  // namespace sgdcast
