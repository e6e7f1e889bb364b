#pragma once

#include "grid/retimed.hpp"

namespace sgdcast {

/// A chain after so many of its updates. It must outlive this.
class LaterChain final : public UpdateChain {
 public:
  LaterChain(const UpdateChain& chain, double updates) : chain_(chain), updates_(updates) {}

  size_t dimension() const override { return chain_.dimension(); }
  Draws draws(double count, size_t longest) const override { return chain_.draws(count, longest); }
  Draws bulk_draws(double count, size_t longest, double rarest) const override {
    return chain_.bulk_draws(count, longest, rarest);
  }
  bool is_discrete() const override { return chain_.is_discrete(); }
  double rate(double update) const override { return chain_.rate(updates_ + update); }
  bool has_constant_rate() const override { return chain_.has_constant_rate(); }
  Vector breakpoints(double from, double to) const override {
    Vector times = chain_.breakpoints(updates_ + from, updates_ + to);
    for (double& time : times) time -= updates_;
    return times;
  }
  size_t batch() const override { return chain_.batch(); }
  bool scales_with_rate() const override { return chain_.scales_with_rate(); }
  bool allows_threads() const override { return chain_.allows_threads(); }
  std::unique_ptr<DriftDiffusion> approximation() const override {
    return std::make_unique<Retimed>(chain_.approximation(), updates_, Retimed::Clock::runs);
  }

 private:
  const UpdateChain& chain_;
  double updates_;
};

}  // namespace sgdcast
