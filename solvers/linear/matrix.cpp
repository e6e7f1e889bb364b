// Products are written here because Eigen picks its instruction set when compiled, and we pick ours when loaded.
#include "linear/matrix.hpp"

#include <array>

#include "core/reduce.hpp"

namespace sgdcast {
namespace {

template <size_t Rows, size_t Quads>
SGDCAST_INLINE void add_block(size_t inner, Strided a, const double* b, size_t b_step, double* c, size_t c_step) {
  std::array<Quad, Rows * Quads> sums{};
  for (size_t k = 0; k < inner; ++k) {
#pragma GCC unroll 2
    for (size_t q = 0; q < Quads; ++q) {
      const Quad right = load(b + k * b_step + 4 * q);
#pragma GCC unroll 4
      for (size_t i = 0; i < Rows; ++i) sums[i * Quads + q] += a.data[i * a.row_step + k * a.column_step] * right;
    }
  }
  for (size_t i = 0; i < Rows; ++i) {
    for (size_t j = 0; j < 4 * Quads; ++j) c[i * c_step + j] += sums[i * Quads + j / 4][j % 4];
  }
}

template <size_t Rows>
SGDCAST_INLINE void add_rows(size_t inner, size_t columns, Strided a, const double* b, size_t b_step, double* c,
                             size_t c_step) {
  size_t j = 0;
  for (; j + 8 <= columns; j += 8) add_block<Rows, 2>(inner, a, b + j, b_step, c + j, c_step);
  for (; j + 4 <= columns; j += 4) add_block<Rows, 1>(inner, a, b + j, b_step, c + j, c_step);
  for (; j < columns; ++j) {
    std::array<double, Rows> sums{};
    for (size_t k = 0; k < inner; ++k) {
      for (size_t i = 0; i < Rows; ++i) sums[i] += a.data[i * a.row_step + k * a.column_step] * b[k * b_step + j];
    }
    for (size_t i = 0; i < Rows; ++i) c[i * c_step + j] += sums[i];
  }
}

}  // namespace

SGDCAST_KERNEL void multiply_add(size_t rows, size_t inner, size_t columns, Strided a, const double* b, size_t b_step,
                                 double* c, size_t c_step) {
  constexpr size_t depth = 128;  // A depth x width panel of b stays in the second-level cache.
  constexpr size_t width = 256;
  for (size_t k = 0; k < inner; k += depth) {
    for (size_t j = 0; j < columns; j += width) {
      const size_t deep = std::min(depth, inner - k);
      const size_t wide = std::min(width, columns - j);
      for (size_t i = 0; i < rows;) {
        const Strided part{a.data + i * a.row_step + k * a.column_step, a.row_step, a.column_step};
        if (i + 4 <= rows) {
          add_rows<4>(deep, wide, part, b + k * b_step + j, b_step, c + i * c_step + j, c_step);
          i += 4;
        } else {
          add_rows<1>(deep, wide, part, b + k * b_step + j, b_step, c + i * c_step + j, c_step);
          i += 1;
        }
      }
    }
  }
}

Matrix identity(size_t size) { return diagonal_matrix(Vector(size, 1)); }

Matrix diagonal_matrix(View entries) {
  Matrix a(entries.size(), entries.size());
  for (size_t i = 0; i < entries.size(); ++i) a(i, i) = entries[i];
  return a;
}

Matrix transpose(const Matrix& a) {
  Matrix t(a.columns, a.rows);
  for (size_t i = 0; i < a.rows; ++i) {
    for (size_t j = 0; j < a.columns; ++j) t(j, i) = a(i, j);
  }
  return t;
}

Matrix multiply(const Matrix& a, const Matrix& b) {
  Matrix c(a.rows, b.columns);
  multiply_add(a.rows, a.columns, b.columns, {a.values.data(), a.columns, 1}, b.values.data(), b.columns,
               c.values.data(), c.columns);
  return c;
}

Matrix gram(const Matrix& a) {
  Matrix c(a.columns, a.columns);
  multiply_add(a.columns, a.rows, a.columns, {a.values.data(), 1, a.columns}, a.values.data(), a.columns,
               c.values.data(), c.columns);
  return c;
}

Vector multiply(const Matrix& a, View x) {
  Vector y(a.rows);
  for (size_t i = 0; i < a.rows; ++i) y[i] = dot(a.row(i), x);
  return y;
}

Vector multiply_transposed(const Matrix& a, View x) {
  Vector y(a.columns);
  for (size_t i = 0; i < a.rows; ++i) add_scaled(y, x[i], a.row(i));
  return y;
}

Matrix cholesky(const Matrix& a) {
  Matrix l(a.rows, a.rows);
  for (size_t j = 0; j < a.rows; ++j) {
    const View known = l.row(j).first(j);
    const double pivot = a(j, j) - dot(known, known);
    if (!(pivot > 1e-15 * a(j, j))) continue;
    l(j, j) = std::sqrt(pivot);
    for (size_t i = j + 1; i < a.rows; ++i) l(i, j) = (a(i, j) - dot(known, l.row(i))) / l(j, j);
  }
  return l;
}

bool is_symmetric(const Matrix& a) {
  for (size_t i = 0; i < a.rows; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double size = std::abs(a(i, j)) + 1e-3 * std::sqrt(std::abs(a(i, i) * a(j, j)));
      if (std::abs(a(i, j) - a(j, i)) > 1e-10 * size) return false;
    }
  }
  return true;
}

bool is_positive_semidefinite(const Matrix& a) {
  const Vector values = symmetric_eigensystem(a).values;
  return values.back() >= -1e-12 * std::abs(values.front());
}

std::optional<Vector> solve(const Matrix& a, View b) {
  Matrix right(b.size(), 1);
  std::ranges::copy(b, right.values.begin());
  std::optional<Matrix> x = solve(a, right);
  if (!x) return std::nullopt;
  return std::move(x->values);
}

}  // namespace sgdcast
