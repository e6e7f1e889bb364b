#include "hermite/series.hpp"

namespace sgdcast {
namespace {

// y h_n = h_(n+1) / 2 + n h_(n-1)
Vector times_y(View c) {
  Vector product(c.size() + 1);
  for (size_t n = 0; n < c.size(); ++n) {
    product[n + 1] += c[n] / 2;
    if (n > 0) product[n - 1] += n * c[n];
  }
  return product;
}

double evaluate(View c, double y) {
  double before = 0;
  double now = std::exp(-y * y) * std::numbers::inv_sqrtpi;
  double total = 0;
  for (size_t n = 0; n < c.size(); ++n) {
    total += c[n] * now;
    const double next = 2 * (y * now - n * before);
    before = now;
    now = next;
  }
  return total;
}

}  // namespace

// The operator's part of order r is the sum over k + j = r of a_kj (-d/dy)^k y^j / k!, where (-d/dy) h_n = h_(n+1).
// The part of order two has h_n as its eigenfunctions, with eigenvalue -n.
HermiteSeries::HermiteSeries(const Matrix& taylor, double rate, size_t order)
    : coefficients_(2 * order + 1, 6 * order + 1) {
  const double curvature = -taylor(1, 1);
  const double spread = std::sqrt(taylor(2, 0) / curvature);
  small_ = rate * curvature;
  width_ = std::sqrt(rate) * spread;
  coefficients_(0, 0) = 1;
  for (size_t row = 1; row < coefficients_.rows; ++row) {
    for (size_t r = 3; r <= row + 2; ++r) {
      const View source = coefficients_.row(row + 2 - r).first(3 * (row + 2 - r) + 1);
      Vector term(source.begin(), source.end());
      for (size_t k = r; k >= 1; --k) {
        const double j = r - k;
        const double factor =
            taylor(k, r - k) * std::pow(spread, j - k) * std::pow(curvature, -0.5 * r) / std::tgamma(k + 1.0);
        for (size_t n = 0; n < term.size(); ++n) coefficients_(row, n + k) += factor * term[n] / (n + k);
        term = times_y(term);
      }
    }
  }
}

Matrix HermiteSeries::coefficients(size_t order) const {
  Matrix part(2 * order + 1, 6 * order + 1);
  for (size_t j = 0; j < part.rows; ++j)
    std::ranges::copy(coefficients_.row(j).first(part.columns), part.row(j).begin());
  return part;
}

Vector HermiteSeries::summed(size_t first_row, size_t last_row) const {
  Vector total(3 * last_row + 1);
  for (size_t j = first_row; j <= last_row; ++j) add_scaled(total, std::pow(small_, 0.5 * j), coefficients_.row(j));
  return total;
}

Vector HermiteSeries::density(View v, size_t order) const {
  const Vector c = summed(0, 2 * order);
  Vector values;
  for (const double point : v) values.push_back(evaluate(c, point / width_) / width_);
  return values;
}

double HermiteSeries::moment(size_t power, double offset, size_t order) const {
  Vector c = summed(0, 2 * order);
  for (size_t k = 0; k < power; ++k) {
    Vector next = times_y(c);
    scale(next, width_);
    add_scaled(Span(next).first(c.size()), offset, c);
    c = std::move(next);
  }
  return c[0];  // Only h_0 has mass.
}

size_t HermiteSeries::suggested_order() const {
  size_t best = 0;
  double smallest = inf;
  for (size_t order = 1; 2 * order < coefficients_.rows; ++order) {
    const Vector c = summed(2 * order - 1, 2 * order);
    double size = 0;
    for (int k = -1500; k <= 1500; ++k) size += std::abs(evaluate(c, k / 100.0));
    if (size >= smallest) continue;
    smallest = size;
    best = order - 1;
  }
  return best;
}

}  // namespace sgdcast
