#include "linear/matrix.hpp"

namespace sgdcast {

// Scaling and squaring about the (6, 6) Pade approximant, on our own run-time dispatched product.
Matrix exponential(const Matrix& a) {
  double size = 0;
  for (size_t i = 0; i < a.rows; ++i) size = std::max(size, or_inf(sum_abs(a.row(i))));
  if (size == inf) return {a.rows, a.rows, inf};
  const int squarings = std::max(0, std::ilogb(size + 1e-300) + 2);
  Matrix x = a;
  scale(x.values, std::ldexp(1.0, -squarings));
  const Matrix x2 = multiply(x, x);
  const Matrix x4 = multiply(x2, x2);
  Matrix even = identity(a.rows);
  Matrix odd = diagonal_matrix(Vector(a.rows, 0.5));
  add_scaled(even.values, 5.0 / 44, x2.values);
  add_scaled(even.values, 1.0 / 792, x4.values);
  add_scaled(even.values, 1.0 / 665280, multiply(x2, x4).values);
  add_scaled(odd.values, 1.0 / 66, x2.values);
  add_scaled(odd.values, 1.0 / 15840, x4.values);
  odd = multiply(x, odd);
  Matrix below = even;
  add_scaled(below.values, -1, odd.values);
  add_scaled(even.values, 1, odd.values);
  Matrix result = solve(below, even).value_or(Matrix(a.rows, a.rows, inf));
  for (int i = 0; i < squarings; ++i) result = multiply(result, result);
  return result;
}

}  // namespace sgdcast
