#include "linear/krylov_powers.hpp"

#include "linear/arnoldi.hpp"

namespace sgdcast {
namespace {

constexpr size_t most_vectors = 120;
constexpr size_t more_vectors = 8;

}  // namespace

KrylovPowers::KrylovPowers(LinearMap a, View x, double error) : a_(std::move(a)), error_(error) { restart(x); }

void KrylovPowers::restart(View x) {
  first_ = norm(x);
  allowed_ = error_ * sum_abs(x) / std::sqrt(x.size());  // A unit vector's sizes sum to that root at most.
  basis_.assign(1, Vector(x.size()));
  if (first_ > 0) add_scaled(basis_[0], 1 / first_, x);
  columns_.clear();
  coordinates_.clear();
  power_ = 0;
  leak_ = inf;
}

double KrylovPowers::extend() {
  Vector image(basis_[0].size());
  a_(basis_.back(), image);
  columns_.push_back(orthonormalise(basis_, image));
  basis_.push_back(std::move(image));
  return 4.0 * basis_.size() * basis_[0].size();
}

void KrylovPowers::step() {
  Vector next = coordinates_;
  next.push_back(0);
  for (size_t k = 0; k < columns_.size(); ++k)
    add_scaled(Span(next).first(columns_[k].size()), coordinates_[k], columns_[k]);
  leak_ += std::abs(next.back());
  next.pop_back();
  coordinates_ = std::move(next);
}

double KrylovPowers::next(Span x) {
  double work = 0;
  step();
  while (leak_ > allowed_) {
    if (columns_.size() >= most_vectors) restart(x);
    for (size_t k = 0; k < more_vectors; ++k) work += extend();
    coordinates_.assign(columns_.size(), 0);
    coordinates_[0] = first_;
    leak_ = 0;
    for (size_t k = 0; k <= power_; ++k) step();
    work += power_ * square(columns_.size());
  }
  ++power_;
  std::ranges::fill(x, 0);
  for (size_t k = 0; k < coordinates_.size(); ++k) add_scaled(x, coordinates_[k], basis_[k]);
  return work + basis_.size() * x.size();
}

}  // namespace sgdcast
