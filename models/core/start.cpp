#include "core/start.hpp"

namespace sgdcast {

Matrix Start::full_covariance() const {
  if (!covariance.empty()) return covariance;
  Matrix full(at.size(), at.size());
  for (size_t i = 0; i < at.size(); ++i) full(i, i) = variance(i);
  return full;
}

Vector StartSampler::draw(Random& random, size_t lanes) const {
  Matrix state(start_.at.size(), lanes);
  if (!start_.is_point()) random.fill_normal(state.values);
  if (!factor_.empty()) state = multiply(factor_, state);
  for (size_t i = 0; i < state.rows; ++i) {
    const double spread = start_.deviation.empty() ? 1 : start_.deviation[i];
    for (double& value : state.row(i)) value = start_.at[i] + spread * value;
  }
  return std::move(state.values);
}

}  // namespace sgdcast
