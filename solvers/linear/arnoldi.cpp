#include "linear/arnoldi.hpp"

#include <utility>

namespace sgdcast {

Exponentials::Reading Exponentials::at(double time) const {
  Reading reading;
  for (size_t k = 0; k < rates.size(); ++k) {
    const Complex term = weights[k] * std::exp(rates[k] * time);
    reading.value += term.real();
    reading.slope += (rates[k] * term).real();
  }
  return reading;
}

// A pass that takes most of the vector away leaves rounding along the basis, and is repeated.
Vector orthonormalise(const std::vector<Vector>& basis, Span x) {
  constexpr int most_passes = 4;
  constexpr double least_kept = 0.1;
  Vector coordinates(basis.size() + 1);
  double length = norm(x);
  for (int pass = 0; pass < most_passes; ++pass) {
    for (size_t i = 0; i < basis.size(); ++i) {
      const double overlap = dot(basis[i], x);
      coordinates[i] += overlap;
      add_scaled(x, -overlap, basis[i]);
    }
    const double before = std::exchange(length, norm(x));
    if (length <= least_kept * before && before < inf) continue;
    coordinates.back() = length;
    scale(x, 1 / length);
    break;
  }
  return coordinates;
}

BlockArnoldi::BlockArnoldi(LinearMap a, size_t size, size_t block) : a_(std::move(a)), size_(size) {
  for (size_t k = 0; k < block; ++k) add(random_vector());
}

Vector BlockArnoldi::random_vector() {
  Vector x(size_);
  random_.fill_normal(x);
  return x;
}

Vector BlockArnoldi::add(Vector x) {
  Vector coordinates = orthonormalise(basis_, x);
  if (!std::isfinite(coordinates.back())) throw SolverError("an eigenvalue iteration overflowed on this grid");
  if (basis_.size() < size_ && coordinates.back() > 0) {
    basis_.push_back(std::move(x));
    return coordinates;
  }
  if (basis_.size() < size_) add(random_vector());
  coordinates.pop_back();
  return coordinates;
}

void BlockArnoldi::extend(size_t count) {
  for (; count > 0 && columns_.size() < size_; --count) {
    Vector image(size_);
    a_(basis_[columns_.size()], image);
    columns_.push_back(add(std::move(image)));
  }
}

std::vector<BlockArnoldi::Ritz> BlockArnoldi::ritz_pairs() const {
  const size_t count = columns_.size();
  Matrix h(count, count);
  for (size_t j = 0; j < count; ++j) {
    for (size_t i = 0; i < std::min(count, columns_[j].size()); ++i) h(i, j) = columns_[j][i];
  }
  std::vector<Ritz> all;
  for (ComplexEigenpair& pair : eigenpairs(h)) {
    double squares = 0;
    for (size_t i = count; i < basis_.size(); ++i) {
      Complex leak = 0;
      for (size_t j = 0; j < count; ++j) leak += i < columns_[j].size() ? columns_[j][i] * pair.vector[j] : 0;
      squares += std::norm(leak);
    }
    all.push_back({std::move(pair), std::sqrt(squares)});
  }
  std::ranges::stable_sort(all, std::greater(), [](const Ritz& ritz) { return std::abs(ritz.value); });
  return all;
}

ComplexVector BlockArnoldi::expanded(const Ritz& ritz) const {
  ComplexVector x(size_);
  for (size_t j = 0; j < ritz.vector.size(); ++j) {
    for (size_t i = 0; i < size_; ++i) x[i] += ritz.vector[j] * basis_[j][i];
  }
  return x;
}

}  // namespace sgdcast
