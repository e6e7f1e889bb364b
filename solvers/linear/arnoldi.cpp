#include "linear/arnoldi.hpp"

namespace sgdcast {

BlockArnoldi::BlockArnoldi(LinearMap a, size_t size, size_t block) : a_(std::move(a)), size_(size) {
  for (size_t k = 0; k < block; ++k) add(random_vector());
}

Vector BlockArnoldi::random_vector() {
  Vector x(size_);
  for (double& value : x) value = static_cast<double>(random_()) / std::minstd_rand::max() - 0.5;
  return x;
}

Vector BlockArnoldi::add(Vector x) {
  Vector coordinates(basis_.size());
  double length = norm(x);
  if (!std::isfinite(length)) throw SolverError("an eigenvalue iteration overflowed on this grid");
  bool is_new = false;
  for (int pass = 0; pass < 4 && !is_new; ++pass) {
    for (size_t i = 0; i < basis_.size(); ++i) {
      const double overlap = dot(basis_[i], x);
      coordinates[i] += overlap;
      add_scaled(x, -overlap, basis_[i]);
    }
    const double before = length;
    length = norm(x);
    is_new = length > 0.3 * before;
  }
  if (basis_.size() == size_) return coordinates;
  if (!is_new) {
    add(random_vector());
    return coordinates;
  }
  scale(x, 1 / length);
  basis_.push_back(std::move(x));
  coordinates.push_back(length);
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
