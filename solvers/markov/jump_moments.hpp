#pragma once

#include "core/numbers.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// The first two moments of the jumps, from a coarse quadrature. About their mean they give the law's own widths.
class JumpMoments final : public DriftDiffusion {
 public:
  enum class About { zero, mean };

  JumpMoments(const UpdateChain& chain, size_t draws, About about)
      : chain_(chain),
        draws_(chain.draws(draws, draws / 4)),
        mean_share_(about == About::zero ? chain.batch() - 1.0 : -1) {}

  size_t dimension() const override { return chain_.dimension(); }
  bool depends_on_time() const override { return !chain_.has_constant_rate(); }
  void coefficients(double time, View points, Span drift, Span diffusion) const override;

 private:
  const UpdateChain& chain_;
  Draws draws_;
  double mean_share_;  ///< Of the square of the mean jump, beside one draw's.
};

}  // namespace sgdcast
