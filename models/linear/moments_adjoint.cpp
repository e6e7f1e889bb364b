#include "linear/moments.hpp"

namespace sgdcast {

// The transpose of `change`. Every second moment gains the same new step covariance, so its weight w is the sum of the
// three costates, made symmetric. The costates of E vv' and E oo' stay symmetric.
std::array<double, 3> MomentRecursion::pull_back(const Update& update, View state, View costate, Span out) {
  const Parts<const double> now = parts(state.data());
  const Parts<const double> p = parts(costate.data());
  const Parts<double> back = parts(out.data());
  const double mu = update.rate;
  const double beta = update.momentum;
  const double* pull = pull_.data();
  const auto weight = [&](size_t k, size_t kt) {
    return momentum_ ? p.vv[k] + (p.vo[k] + p.vo[kt]) / 2 + p.oo[k] : p.vv[k];
  };

  noise_->for_each_entry([&](size_t k, size_t kt, size_t i, size_t j) {
    second_[k] = inverse_.empty() ? weight(k, kt) : weight(k, kt) * inverse_[i] * inverse_[j];
  });
  const double constant = noise_->apply_transposed(second_, scatter_, cross_);
  const double share = mu * mu / update.batch;
  double by_rate = 2 * mu / update.batch *
                   (constant + dot(scatter_, {now.vv, scatter_.size()}) + dot(cross_, {now.v, cross_.size()}));
  const double by_batch = -by_rate * mu / (2 * update.batch);
  double by_momentum = 0;

  // Derivatives are gathered entry by entry and summed afterwards, which keeps these loops free of dependences.
  if (!momentum_) {
    noise_->for_each_entry([&](size_t k, size_t, size_t i, size_t j) {
      const double both = mu * pull[i] * pull[j];
      back.vv[k] = mu * (both - (pull[i] + pull[j])) * p.vv[k] + share * scatter_[k];
      second_[k] = (2 * both - (pull[i] + pull[j])) * p.vv[k] * now.vv[k];
    });
  } else {
    noise_->for_each_entry([&](size_t k, size_t kt, size_t i, size_t j) {
      const double e = mu * pull[i];
      const double f = mu * pull[j];
      const double w = weight(k, kt);
      const double lead = 2 * p.vv[k] + p.vo[k];  // The weight of E v u'.
      const double lead_transposed = 2 * p.vv[k] + p.vo[kt];
      back.vv[k] = e * f * w - (f * lead + e * lead_transposed) / 2 + share * scatter_[k];
      back.vo[k] = beta * (lead - 2 * e * w) - p.vo[k];
      back.oo[k] = beta * beta * w - p.oo[k];
      second_[k] = 2 * w * pull[i] * (f * now.vv[k] - beta * now.vo[k]) - lead * pull[j] * now.vv[k];
      scatter_[k] = lead * now.vo[k] + 2 * w * (beta * now.oo[k] - e * now.vo[k]);
    });
    by_momentum = sum(scatter_);
  }
  by_rate += sum(second_);

  for (size_t i = 0; i < pull_.size(); ++i) {
    const double w = momentum_ ? p.v[i] + p.o[i] : p.v[i];
    back.v[i] = -mu * pull[i] * w + (cross_.empty() ? 0 : share * cross_[i]);
    by_rate -= w * pull[i] * now.v[i];
    if (!momentum_) continue;
    back.o[i] = beta * w - p.o[i];
    by_momentum += w * now.o[i];
  }
  return {by_rate, by_momentum, by_batch};
}

}  // namespace sgdcast
