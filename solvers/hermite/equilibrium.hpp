#pragma once

#include "linear/matrix.hpp"
#include "refine/density.hpp"

namespace sgdcast {

constexpr size_t highest_hermite_order = 16;

struct HermiteSolution {
  DensitySolution density;
  Matrix coefficients;  ///< See HermiteSeries.
  size_t order = 0;
  size_t suggested_order = 0;
};

/// The highest k + j of the Taylor coefficients that `sum_hermite_series` reads.
size_t hermite_degree(std::optional<size_t> order);

/// The HermiteSeries about `centre`, drawn on a grid. Without an order it is cut off at the one it suggests.
HermiteSolution sum_hermite_series(const Matrix& taylor, double rate, double centre, std::optional<size_t> order,
                                   const DensityProblem& problem, const GridOptions& options, const Observer& observer);

}  // namespace sgdcast
