#pragma once

#include "linear/matrix.hpp"

namespace sgdcast {

/// The equilibrium of  v' = v + rate H(v)  about a minimum at v = 0, in powers of sqrt(m), m = rate R (Orr 3.12, 3.22).
///
/// With R = -<H>'(0) and y = v / width, width^2 = rate <H^2>(0) / R, the density of y is the sum over j of
/// m^(j/2) sum_n c(j, n) h_n(y), where h_n = H_n(y) exp(-y^2) / sqrt(pi) with the physicists' Hermite polynomials.
/// The series is asymptotic: beyond some order its terms grow.
class HermiteSeries {
 public:
  /// taylor(k, j) is the coefficient of v^j in <H^k>, for k + j <= 2 order + 2. `order` is the highest power of m.
  HermiteSeries(const Matrix& taylor, double rate, size_t order);

  double width() const { return width_; }
  /// c(j, n) for j <= 2 order and n <= 6 order.
  Matrix coefficients(size_t order) const;
  /// Of v, with the series cut off after m^order.
  Vector density(View v, size_t order) const;
  /// E (v + offset)^power.
  double moment(size_t power, double offset, size_t order) const;
  /// The order just before the term that is smallest in L1.
  size_t suggested_order() const;

 private:
  Vector summed(size_t first_row, size_t last_row) const;

  double small_ = 0;  ///< m
  double width_ = 0;
  Matrix coefficients_;
};

}  // namespace sgdcast
