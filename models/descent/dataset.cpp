#include "descent/dataset.hpp"

#include "linear/krylov.hpp"

namespace sgdcast {

Matrix with_column(const Matrix& a, View column) {
  Matrix wider(a.rows, a.columns + 1);
  for (size_t r = 0; r < a.rows; ++r) {
    std::ranges::copy(a.row(r), wider.row(r).begin());
    wider(r, a.columns) = column[r];
  }
  return wider;
}

void add_intercept(Dataset& data) {
  data.inputs = with_column(data.inputs, Vector(data.inputs.rows, 1));
  data.feature_names.emplace_back("intercept");
}

void gather_rows(const Matrix& all, const size_t* rows, Span lanes) {
  constexpr size_t width = Random::lanes;
  const size_t n = all.columns;
  const double* values = all.values.data();
  for (size_t k = 0; k < width; k += 4) {
    for (size_t i = 0; i < n; ++i) {
      for (size_t j = k; j < k + 4; ++j) lanes[i * width + j] = values[rows[j] * n + i];
    }
  }
}

double safe_row_rate(const Matrix& inputs, double added) {
  double largest = 0;
  for (size_t r = 0; r < inputs.rows; ++r) largest = std::max(largest, dot(inputs.row(r), inputs.row(r)));
  return 2 / (largest + dot(inputs.values, inputs.values) / inputs.rows + added);
}

Curvature input_curvature(const Matrix& inputs) {
  Curvature curvature;
  for (size_t r = 0; r < inputs.rows; ++r) {
    const double length = dot(inputs.row(r), inputs.row(r));
    curvature.trace += length / inputs.rows;
    curvature.largest_sample = std::max(curvature.largest_sample, length);
  }
  Vector guess(inputs.columns);
  Random(0, 0).fill_normal(guess);
  const LinearMap product = [&](View x, Span y) {
    std::ranges::copy(multiply_transposed(inputs, multiply(inputs, x)), y.begin());
  };
  if (curvature.trace > 0) curvature.largest_eigenvalue = leading_eigenpair(product, guess, 1e-2).value / inputs.rows;
  return curvature;
}

}  // namespace sgdcast
