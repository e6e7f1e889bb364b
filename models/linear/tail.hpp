#pragma once

#include <optional>

#include "linear/matrix.hpp"

namespace sgdcast {

/// The inputs of a linear model, in the eigenvectors of their second moment.
struct ModeInputs {
  Vector eigenvalues;
  Matrix rows;     ///< Empty if the inputs are Gaussian.
  Vector chances;  ///< Of the rows.
};

/// Kesten's index: the root k > 0 of lim ln E |A_n ... A_1|^k / n, where A = I - rate times a batch's mean of x x'.
/// Moments of the weight error exist below it. It is 0 if there is no equilibrium, and inf if no batch stretches.
/// Nothing if it cannot be placed within 2% in about a minute.
std::optional<double> tail_index(const ModeInputs& inputs, double rate, size_t batch, const Observer& observer);

}  // namespace sgdcast
