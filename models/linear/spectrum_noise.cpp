#include "linear/spectrum_noise.hpp"

namespace sgdcast {
namespace {

SGDCAST_KERNEL void spread(View eigenvalues, View intake, View second, double own, double shared, Span out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = own * square(eigenvalues[i]) * second[i] + intake[i] * shared;
}

SGDCAST_KERNEL void descend(View eigenvalues, View intake, double rate, double share, double own, double shared,
                            double* __restrict second, double* __restrict mean) {
  for (size_t i = 0; i < eigenvalues.size(); ++i) {
    const double lambda = eigenvalues[i];
    const double e = rate * lambda;
    second[i] += (e * e - (e + e)) * second[i] + share * (own * square(lambda) * second[i] + intake[i] * shared);
    mean[i] -= e * mean[i];
  }
}

class SpectrumNoise final : public GradientNoise {
 public:
  SpectrumNoise(Vector eigenvalues, double variance, double own, Vector counts = {})
      : GradientNoise(std::move(eigenvalues), false), variance_(variance), own_(own), totals_(std::move(counts)) {
    for (size_t i = 0; i < totals_.size(); ++i) totals_[i] *= this->eigenvalues()[i];
  }

  void apply(View second, View /*cross*/, double constant, Span out) const override {
    spread(eigenvalues(), intake(), second, own_, dot(eigenvalues(), second) + variance_ * constant, out);
  }

  double apply_transposed(View weight, Span second, Span cross) const override {
    const double shared = dot(intake(), weight);
    spread(eigenvalues(), eigenvalues(), weight, own_, shared, second);
    std::ranges::fill(cross, 0);
    return variance_ * shared;
  }

  bool update_in_place(double rate, double batch, Span second, Span mean) const override {
    descend(eigenvalues(), intake(), rate, rate * rate / batch, own_, dot(eigenvalues(), second) + variance_,
            second.data(), mean.data());
    return true;
  }

  std::shared_ptr<const GradientNoise> for_spectrum(const Vector& eigenvalues, const Vector& counts) const override {
    return std::make_shared<SpectrumNoise>(eigenvalues, variance_, own_, counts);
  }
  double self_feeding() const override { return own_; }
  double cost() const override { return 6.0 * modes(); }

  double load(View gain) const override {
    double total = 0;
    for (size_t i = 0; i < modes(); ++i) {
      const double loop = gain[i] * square(eigenvalues()[i]);
      if (!(loop < inf && own_ * loop < 1)) return inf;
      total += gain[i] * eigenvalues()[i] * intake()[i] / (1 - own_ * loop);
    }
    return total;
  }

  Vector settle(View gain) const override {
    const double shared = variance_ / (1 - load(gain));
    Vector settled(modes());
    for (size_t i = 0; i < modes(); ++i)
      settled[i] = intake()[i] * shared / (1 - own_ * gain[i] * square(eigenvalues()[i]));
    return settled;
  }

 private:
  View intake() const { return totals_.empty() ? eigenvalues() : totals_; }

  double variance_;
  double own_;
  Vector totals_;  ///< Each eigenvalue times its count; empty if those are all one.
};

}  // namespace

std::shared_ptr<const GradientNoise> spectrum_noise(Vector eigenvalues, double variance, double kurtosis) {
  return std::make_shared<SpectrumNoise>(std::move(eigenvalues), variance, kurtosis - 2);
}

}  // namespace sgdcast
