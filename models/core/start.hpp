#pragma once

#include "linear/matrix.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

/// A point, or a Gaussian about it.
struct Start {
  Vector at;
  Vector deviation;   ///< Of each component; empty if `covariance` is given or the start is a point.
  Matrix covariance;  ///< May be empty.

  bool is_point() const { return max_abs(deviation) == 0 && max_abs(covariance.values) == 0; }
  double variance(size_t i) const {
    return !covariance.empty() ? covariance(i, i) : deviation.empty() ? 0 : square(deviation[i]);
  }
  Matrix full_covariance() const;
};

/// Draws starts for tiles of runs.
class StartSampler {
 public:
  explicit StartSampler(Start start) : start_(std::move(start)), factor_(cholesky(start_.covariance)) {}
  Vector draw(Random& random, size_t lanes) const;  ///< (component, lane)

 private:
  Start start_;
  Matrix factor_;
};

}  // namespace sgdcast
