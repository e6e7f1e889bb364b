#include "markov/jump_moments.hpp"

#include "linear/matrix.hpp"

namespace sgdcast {

void JumpMoments::coefficients(double time, View points, Span drift, Span diffusion) const {
  const size_t d = dimension();
  const size_t count = points.size() / d;
  const double rate = chain_.rate(std::floor(time) + 1);
  Matrix jumps(d, draws_.weights.size());
  Vector state(d);
  Vector weighted(jumps.columns);
  for (size_t p = 0; p < count; ++p) {
    for (size_t i = 0; i < d; ++i) state[i] = points[i * count + p];
    draws_.fill(rate, state, jumps.values);
    for (size_t i = 0; i < d; ++i) {
      std::ranges::transform(jumps.row(i), draws_.weights, weighted.begin(), std::multiplies());
      drift[i * count + p] = sum(weighted);
      for (size_t j = 0; j < d; ++j)
        diffusion[(i * d + j) * count + p] =
            (dot(weighted, jumps.row(j)) + mean_share_ * drift[i * count + p] * dot(draws_.weights, jumps.row(j))) /
            (2 * chain_.batch());
    }
  }
}

std::unique_ptr<DriftDiffusion> UpdateChain::approximation() const {
  return std::make_unique<JumpMoments>(*this, 256, JumpMoments::About::zero);
}

}  // namespace sgdcast
