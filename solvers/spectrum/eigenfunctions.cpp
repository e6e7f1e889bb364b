#include "spectrum/eigenfunctions.hpp"

#include <numeric>

namespace sgdcast {
namespace {

constexpr double alike = 1e-3;  // Of two eigenvalues, relative.

Complex product(const ComplexVector& a, const ComplexVector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), Complex());
}

void add_multiple(ComplexVector& y, Complex factor, const ComplexVector& x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

// A mode on a high barrier is far below its own rounding in the wells, where all the mass is.
void clear_rounding(ComplexVector& observable, const ComplexVector& shape) {
  double noise = 0;
  for (const Complex x : observable) noise = std::max(noise, 1e-8 * std::abs(x));
  double carried = 0;
  for (size_t i = 0; i < shape.size(); ++i)
    carried += std::abs(observable[i]) < noise ? std::abs(observable[i] * shape[i]) : 0;
  for (Complex& x : observable) x = carried < 1e-6 && std::abs(x) < noise ? 0 : x;
}

// Of size one. Its real part is made as large as can be, and to rise along the first axis.
Complex normalising_factor(const ComplexVector& observable, View masses) {
  double size = 0;
  Complex squares = 0;
  Complex trend = 0;
  for (size_t i = 0; i < masses.size(); ++i) {
    size += std::norm(observable[i]) * masses[i];
    squares += observable[i] * observable[i] * masses[i];
    trend += observable[i] * masses[i] * (i + 1.0);
  }
  const Complex turn = std::abs(squares) > 0 ? std::sqrt(std::conj(squares) / std::abs(squares)) : 1;
  return ((turn * trend).real() < 0 ? -turn : turn) / std::sqrt(std::abs(size));
}

}  // namespace

std::vector<ComplexVector> paired_observables(std::vector<Mode> observables, std::vector<Mode>& shapes, View masses) {
  std::vector<ComplexVector> paired;
  for (size_t k = 0; k < shapes.size(); ++k) {
    ComplexVector& shape = shapes[k].vector;
    const auto is_alike = [&](const Mode& other) {
      return std::abs(other.value - shapes[k].value) <= alike * std::abs(shapes[k].value);
    };
    ComplexVector own(shape.size());
    for (const Mode& other : observables) {
      if (is_alike(other)) add_multiple(own, std::conj(product(other.vector, shape)), other.vector);
    }
    const Complex overlap = product(own, shape);
    if (!(std::abs(overlap) > 0)) throw SolverError("an eigenfunction could not be found; ask for fewer modes");
    for (Complex& x : own) x /= overlap;
    for (Mode& other : observables) {
      if (is_alike(other)) add_multiple(other.vector, -product(other.vector, shape), own);
    }
    for (Mode& later : std::span(shapes).subspan(k + 1)) {
      if (is_alike(later)) add_multiple(later.vector, -product(own, later.vector), shape);
    }
    clear_rounding(own, shape);
    const Complex factor = normalising_factor(own, masses);
    for (Complex& x : own) x *= factor;
    for (Complex& x : shape) x /= factor;
    paired.push_back(std::move(own));
  }
  return paired;
}

}  // namespace sgdcast
