#pragma once

#include <complex>
#include <optional>

#include "core/numbers.hpp"

namespace sgdcast {

/// A dense row-major matrix.
struct Matrix {
  size_t rows = 0;
  size_t columns = 0;
  Vector values;

  Matrix() = default;
  Matrix(size_t row_count, size_t column_count, double fill = 0)
      : rows(row_count), columns(column_count), values(row_count * column_count, fill) {}

  double& operator()(size_t i, size_t j) { return values[i * columns + j]; }
  double operator()(size_t i, size_t j) const { return values[i * columns + j]; }
  Span row(size_t i) { return {values.data() + i * columns, columns}; }
  View row(size_t i) const { return {values.data() + i * columns, columns}; }
  bool empty() const { return values.empty(); }
};

Matrix identity(size_t size);
Matrix diagonal_matrix(View entries);
Matrix transpose(const Matrix& a);
Matrix multiply(const Matrix& a, const Matrix& b);
Matrix gram(const Matrix& a);  ///< a' a
Vector multiply(const Matrix& a, View x);
Vector multiply_transposed(const Matrix& a, View x);

/// A strided view of a matrix: entry (i, j) is data[i * row_step + j * column_step].
struct Strided {
  const double* data;
  size_t row_step;
  size_t column_step;
};

/// c += a b for a (rows x inner) and row-major b (inner x columns), with the given distances between rows.
void multiply_add(size_t rows, size_t inner, size_t columns, Strided a, const double* b, size_t b_step, double* c,
                  size_t c_step);

/// A lower triangle with L L' = a for a positive semidefinite a, singular ones included.
Matrix cholesky(const Matrix& a);

/// a = vectors diag(values) vectors', values descending, one vector a column.
struct Eigensystem {
  Vector values;
  Matrix vectors;
};

Eigensystem symmetric_eigensystem(const Matrix& a);

/// The nonzero eigenvalues of x' x and their vectors. The rank is decided on columns scaled to unit length, and small
/// eigenvalues keep their relative accuracy, so the columns' units do not matter.
Eigensystem principal_axes(const Matrix& x);

bool is_symmetric(const Matrix& a);
bool is_positive_semidefinite(const Matrix& a);

std::vector<std::complex<double>> eigenvalues(const Matrix& a);

struct Eigenpair {
  double value = 0;
  Vector vector;  ///< Of length one.
};

/// Of a complex pair it gives the real parts.
Eigenpair rightmost_eigenpair(const Matrix& a);

/// x with a x = b; nothing if the solution is not finite.
std::optional<Matrix> solve(const Matrix& a, const Matrix& b);
std::optional<Vector> solve(const Matrix& a, View b);

}  // namespace sgdcast
