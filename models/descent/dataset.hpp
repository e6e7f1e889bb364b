#pragma once

#include <string>

#include "descent/curvature.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// Complete numeric rows.
struct Dataset {
  Matrix inputs;
  Matrix targets;
  std::vector<std::string> feature_names;
  std::vector<size_t> lines;  ///< Where each row stands in its file, from 1.
};

Matrix with_column(const Matrix& a, View column);
/// Appends the feature "intercept", which is one in every row.
void add_intercept(Dataset& data);

/// One row for each of 64 lanes, as (column, lane).
void gather_rows(const Matrix& all, const size_t* rows, Span lanes);

/// 2 / (largest + mean of |x|^2 + `added`). Below it no update of plain SGD enlarges the error, in any order or batch.
double safe_row_rate(const Matrix& inputs, double added = 0);

/// Of <x x'>, with its largest eigenvalue to about 1%.
Curvature input_curvature(const Matrix& inputs);

}  // namespace sgdcast
