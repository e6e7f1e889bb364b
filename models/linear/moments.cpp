#include "linear/moments.hpp"

namespace sgdcast {

MomentRecursion::MomentRecursion(std::shared_ptr<const GradientNoise> noise, const Rule& rule, Closure closure,
                                 Vector optimum)
    : noise_(std::move(noise)),
      closure_(closure),
      momentum_(rule.has_momentum()),
      adaptive_(rule.momentum_kind == Momentum::adaptive),
      averages_(rule.average_after.has_value()),
      size_(((momentum_ ? 3 : 1) + (averages_ ? 3 : 0)) * noise_->entries() +
            ((momentum_ ? 2 : 1) + (averages_ ? 1 : 0)) * noise_->modes()),
      form_(rule.momentum_form),
      is_general_(form_.is_buffer || form_.nesterov || rule.has_weight_decay()),
      offset_(std::move(optimum)),
      pull_(noise_->eigenvalues()),
      second_(noise_->entries()),
      cross_(noise_->is_coupled() ? noise_->modes() : 0),
      scatter_(noise_->entries()) {
  const double decay = rule.weight_decay->at(0);
  if (is_general_ || averages_) offset_.resize(pull_.size());
  scale(offset_, decay);
  for (size_t i = 0; i < pull_.size() && (rule.precondition || decay != 0); ++i) {
    const double inverse = !rule.precondition ? 1 : pull_[i] > 0 ? 1 / pull_[i] : 0;
    if (rule.precondition) inverse_.push_back(inverse);
    if (decay != 0) offset_[i] *= inverse;
    pull_[i] = (rule.precondition && pull_[i] > 0 ? 1 : inverse * pull_[i]) + inverse * decay;
  }
}

Vector MomentRecursion::initial(const ModeStart& start) const {
  Vector state = start.second;
  append(state, start.mean);
  state.resize(size_);
  return state;
}

// Leaves in `scatter_` the covariance of one sample's step over rate^2, or with adaptive momentum the covariance
// itself.
void MomentRecursion::fill_noise(const Update& update, Parts<const double> now, double forcing) {
  const bool bent = adaptive_ && update.curvature != 0;
  const double mu = bent ? update.rate : 1;
  const double kappa = update.curvature;
  const auto mean = [&](size_t i) { return bent ? mu * now.v[i] + kappa * now.o[i] : now.v[i]; };
  View second = second_;
  if (closure_ != Closure::exact) {
    noise_->for_each_entry([&](size_t k, size_t, size_t i, size_t j) { second_[k] = mean(i) * mean(j); });
  } else if (bent) {
    noise_->for_each_entry([&](size_t k, size_t kt, size_t, size_t) {
      second_[k] = mu * mu * now.vv[k] + mu * kappa * (now.vo[k] + now.vo[kt]) + kappa * kappa * now.oo[k];
    });
  } else {
    second = {now.vv, second_.size()};
  }
  for (size_t i = 0; i < cross_.size(); ++i) cross_[i] = mu * mean(i);
  noise_->apply(second, cross_, mu * mu * forcing, scatter_);
  if (inverse_.empty()) return;
  noise_->for_each_entry([&](size_t k, size_t, size_t i, size_t j) { scatter_[k] *= inverse_[i] * inverse_[j]; });
}

SGDCAST_KERNEL void MomentRecursion::plain_change(const Update& update, Parts<const double> now, Parts<double> out) {
  const double mu = update.rate;
  const double share = mu * mu / update.batch;
  const double* pull = pull_.data();
  const double* scatter = scatter_.data();
  const double exact = closure_ == Closure::exact ? 1 : 0;
  noise_->for_each_entry([=](size_t k, size_t, size_t i, size_t j) {
    const double e = mu * pull[i];
    const double f = mu * pull[j];
    out.vv[k] = (exact * (e * f) - (e + f)) * now.vv[k] + share * scatter[k];
  });
  for (size_t i = 0, end = pull_.size(); i < end; ++i) out.v[i] = -mu * pull[i] * now.v[i];
  if (closure_ != Closure::second_moment) return;
  noise_->for_each_entry([=](size_t k, size_t, size_t i, size_t j) { out.vv[k] += out.v[i] * out.v[j]; });
}

// With the mean step u = b o - e v:  v changes by u + noise, and o by u - o + noise.
SGDCAST_KERNEL void MomentRecursion::momentum_change(const Update& update, Parts<const double> now, Parts<double> out) {
  const double mu = update.rate;
  const double beta = update.momentum;
  const double kappa = update.curvature;
  const double share = (adaptive_ && kappa != 0 ? 1 : mu * mu) / update.batch;
  const double* pull = pull_.data();
  const double* lambda = noise_->eigenvalues().data();
  const double* scatter = scatter_.data();
  for (size_t i = 0, end = pull_.size(); i < end; ++i) {
    out.v[i] = (beta - kappa * lambda[i]) * now.o[i] - mu * pull[i] * now.v[i];
    out.o[i] = out.v[i] - now.o[i];
  }
  const auto each_entry = [&](auto exact) __attribute__((always_inline)) {
    noise_->for_each_entry([=](size_t k, size_t kt, size_t i, size_t j) {
      const double e = mu * pull[i];
      const double f = mu * pull[j];
      const double b = beta - kappa * lambda[i];
      const double c = beta - kappa * lambda[j];
      const double vu = c * now.vo[k] - f * now.vv[k];
      const double uv = b * now.vo[kt] - e * now.vv[k];
      const double uo = b * now.oo[k] - e * now.vo[k];
      const double ou = c * now.oo[k] - f * now.vo[kt];
      const double uu = (e * f * now.vv[k] + b * c * now.oo[k]) - (e * c * now.vo[k] + f * b * now.vo[kt]);
      const double q = share * scatter[k] + (exact ? uu : 0);
      out.vv[k] = (vu + uv) + q;
      out.vo[k] = vu - now.vo[k] + q + (exact ? 0 : uo);
      out.oo[k] = q - now.oo[k] + (exact ? 0 : (uo + ou) - now.oo[k]);
    });
  };
  closure_ == Closure::exact ? each_entry(std::true_type()) : each_entry(std::false_type());
  if (closure_ != Closure::second_moment) return;
  noise_->for_each_entry([=](size_t k, size_t, size_t i, size_t j) {
    out.vv[k] += out.v[i] * out.v[j];
    out.vo[k] += out.v[i] * out.o[j];
    out.oo[k] += out.o[i] * out.o[j];
  });
}

// With the gradient h = pull v + offset + noise:  v changes by alpha o + gamma h,  and o by (a - 1) o + k h.
void MomentRecursion::general_change(const Update& update, Parts<const double> now, Parts<double> out, double forcing) {
  const Gains gains = gains_of(update, form_);
  const double gamma = gains.p * gains.k + gains.q;
  const auto kept = [&](size_t i) { return gains.a - update.curvature * noise_->eigenvalues()[i]; };
  const auto of = [&](const double* part, size_t at) { return momentum_ ? part[at] : 0; };
  for (size_t i = 0; i < pull_.size(); ++i) {
    const double h = pull_[i] * now.v[i] + offset_[i] * forcing;
    out.v[i] = gains.p * kept(i) * of(now.o, i) + gamma * h;
    if (momentum_) out.o[i] = (kept(i) - 1) * now.o[i] + gains.k * h;
  }
  noise_->for_each_entry([&](size_t k, size_t kt, size_t i, size_t j) {
    const double hv = pull_[i] * now.vv[k] + offset_[i] * now.v[j];
    const double vh = pull_[j] * now.vv[k] + offset_[j] * now.v[i];
    const double ho = pull_[i] * of(now.vo, k) + offset_[i] * of(now.o, j);
    const double oh = pull_[j] * of(now.vo, kt) + offset_[j] * of(now.o, i);
    const double hh =
        pull_[j] * hv + offset_[j] * (pull_[i] * now.v[i] + offset_[i] * forcing) + scatter_[k] / update.batch;
    // E (a o_i + b h_i)(c o_j + d h_j)
    const auto product = [&](double a, double b, double c, double d) {
      return a * c * of(now.oo, k) + a * d * oh + b * c * ho + b * d * hh;
    };
    const double left = gains.p * kept(i);
    const double right = gains.p * kept(j);
    out.vv[k] = (right * of(now.vo, k) + gamma * vh) + (left * of(now.vo, kt) + gamma * hv) +
                product(left, gamma, right, gamma);
    if (!momentum_) return;
    out.vo[k] = (kept(j) - 1) * now.vo[k] + gains.k * vh + product(left, gamma, kept(j), gains.k);
    out.oo[k] = product(kept(i), gains.k, kept(j), gains.k) - now.oo[k];
  });
  // Rounding would leave an antisymmetric part, which nothing damps.
  noise_->for_each_entry([&](size_t k, size_t kt, size_t i, size_t j) {
    if (j >= i) return;
    out.vv[k] = out.vv[kt];
    if (momentum_) out.oo[k] = out.oo[kt];
  });
}

void MomentRecursion::averaging_change(const Update& update, Parts<const double> now, Parts<double> out) const {
  const Gains gains = gains_of(update, form_);
  const Vector& eigenvalues = noise_->eigenvalues();
  noise_->for_each_entry([&](size_t k, size_t, size_t i, size_t j) {
    const double sh = pull_[j] * now.sv[k] + offset_[j] * now.s[i];
    const double so = (gains.a - update.curvature * eigenvalues[j]) * now.so[k] + gains.k * sh;
    out.sv[k] = gains.p * so + gains.q * sh + now.vv[k] + out.vv[k];
    out.so[k] = momentum_ ? so + now.vo[k] + out.vo[k] - now.so[k] : 0;
  });
  noise_->for_each_entry([&](size_t k, size_t kt, size_t, size_t) {
    out.ss[k] = (now.sv[k] + out.sv[k]) + (now.sv[kt] + out.sv[kt]) - (now.vv[k] + out.vv[k]);
  });
  for (size_t i = 0; i < pull_.size(); ++i) out.s[i] = now.v[i] + out.v[i];
}

void MomentRecursion::change(const Update& update, View state, Span out, bool averaging, double forcing) {
  const Parts<const double> now = parts(state.data());
  const Parts<double> delta = parts(out.data());
  fill_noise(update, now, forcing);
  is_general_ ? general_change(update, now, delta, forcing)
  : momentum_ ? momentum_change(update, now, delta)
              : plain_change(update, now, delta);
  if (averaging) return averaging_change(update, now, delta);
  if (averages_) std::fill_n(delta.ss, 3 * noise_->entries() + pull_.size(), 0);
}

void MomentRecursion::advance(const Update& update, Span state, Span scratch, bool averaging) {
  const size_t entries = noise_->entries();
  const bool is_plain = closure_ == Closure::exact && !momentum_ && !is_general_ && !averaging && inverse_.empty();
  if (is_plain && noise_->update_in_place(update.rate, update.batch, state.first(entries), state.subspan(entries)))
    return;
  change(update, state, scratch, averaging);
  add_scaled(state, 1, scratch);
}

void MomentRecursion::forget_step(Span state) const {
  if (!momentum_) return;
  const Parts<double> now = parts(state.data());
  std::fill_n(now.vo, 2 * noise_->entries() + noise_->modes(), 0);
  if (averages_) std::fill_n(now.so, noise_->entries(), 0);
}

void MomentRecursion::begin_averaging(Span state) const {
  const Parts<double> now = parts(state.data());
  for (size_t k = 0; k < noise_->entries(); ++k) {
    now.ss[k] = now.sv[k] = now.vv[k];
    now.so[k] = momentum_ ? now.vo[k] : 0;
  }
  std::copy_n(now.v, pull_.size(), now.s);
}

LinearMeasures MomentRecursion::measure(View state, double iterates, const Matrix& test) const {
  const Parts<const double> now = parts(state.data());
  LinearMeasures measures{.mean = Vector(pull_.size()), .is_coupled = noise_->is_coupled()};
  const auto entry = [&](size_t k) { return iterates > 0 ? now.ss[k] / square(iterates) : now.vv[k]; };
  if (!test.empty())
    noise_->for_each_entry(
        [&](size_t k, size_t, size_t i, size_t j) { measures.test_square += test(i, j) * entry(k) / 2; });
  for (size_t i = 0; i < pull_.size(); ++i) {
    const double second = entry(noise_->diagonal_entry(i));
    measures.mean_square += second;
    measures.excess_loss += noise_->eigenvalues()[i] * second / 2;
    measures.mean[i] = iterates > 0 ? now.s[i] / iterates : now.v[i];
  }
  return measures;
}

Vector MomentRecursion::loss_weights() const {
  Vector weights(size_);
  for (size_t i = 0; i < pull_.size(); ++i) weights[noise_->diagonal_entry(i)] = noise_->eigenvalues()[i] / 2;
  return weights;
}

}  // namespace sgdcast
