#include "linear/spectrum_noise.hpp"

namespace sgdcast {
namespace {

SGDCAST_KERNEL void spread(View eigenvalues, View second, double own, double shared, Span out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = eigenvalues[i] * (own * eigenvalues[i] * second[i] + shared);
}

SGDCAST_KERNEL void descend(View eigenvalues, double rate, double share, double own, double shared,
                            double* __restrict second, double* __restrict mean) {
  for (size_t i = 0; i < eigenvalues.size(); ++i) {
    const double lambda = eigenvalues[i];
    const double e = rate * lambda;
    second[i] += (e * e - (e + e)) * second[i] + share * (lambda * (own * lambda * second[i] + shared));
    mean[i] -= e * mean[i];
  }
}

class SpectrumNoise final : public GradientNoise {
 public:
  SpectrumNoise(Vector eigenvalues, double variance, double kurtosis)
      : GradientNoise(std::move(eigenvalues), false), variance_(variance), own_(kurtosis - 2) {}

  void apply(View second, View /*cross*/, double constant, Span out) const override {
    spread(eigenvalues(), second, own_, dot(eigenvalues(), second) + variance_ * constant, out);
  }

  double apply_transposed(View weight, Span second, Span cross) const override {
    const double shared = dot(eigenvalues(), weight);
    spread(eigenvalues(), weight, own_, shared, second);
    std::ranges::fill(cross, 0);
    return variance_ * shared;
  }

  bool update_in_place(double rate, double batch, Span second, Span mean) const override {
    descend(eigenvalues(), rate, rate * rate / batch, own_, dot(eigenvalues(), second) + variance_, second.data(),
            mean.data());
    return true;
  }

  double cost() const override { return 6.0 * modes(); }

  double load(View gain) const override {
    double total = 0;
    for (size_t i = 0; i < modes(); ++i) {
      const double loop = gain[i] * square(eigenvalues()[i]);
      if (!(loop < inf && own_ * loop < 1)) return inf;
      total += loop / (1 - own_ * loop);
    }
    return total;
  }

  Vector settle(View gain) const override {
    const double shared = variance_ / (1 - load(gain));
    Vector settled(modes());
    for (size_t i = 0; i < modes(); ++i)
      settled[i] = eigenvalues()[i] * shared / (1 - own_ * gain[i] * square(eigenvalues()[i]));
    return settled;
  }

 private:
  double variance_;
  double own_;
};

}  // namespace

std::shared_ptr<const GradientNoise> spectrum_noise(Vector eigenvalues, double variance, double kurtosis) {
  return std::make_shared<SpectrumNoise>(std::move(eigenvalues), variance, kurtosis);
}

}  // namespace sgdcast
