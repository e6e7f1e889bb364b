#include "lms/lms.hpp"

#include "core/simd.hpp"
#include "linear/linear_gradients.hpp"
#include "linear/linear_views.hpp"
#include "linear/spectrum_noise.hpp"
#include "lms/equilibrium.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

// For one weight, in units in which the input and the noise have the same deviation.
SGDCAST_FUSED_KERNEL void descend_one(Random& random, View rates, double power, double* __restrict weights) {
  constexpr size_t lanes = Random::lanes;
  constexpr size_t quads = 8;  // So many stay in registers.
  while (!rates.empty()) {
    const auto draws = random.normal_rows(2 * rates.size());
    const View some = rates.first(draws.size() / (2 * lanes));
    for (size_t first = 0; first < lanes; first += 4 * quads) {
      std::array<Quad, quads> w;
      for (size_t k = 0; k < quads; ++k) w[k] = load(weights + first + 4 * k);
      for (size_t step = 0; step < some.size(); ++step) {
        const float* inputs = &draws[2 * lanes * step + first];
#pragma GCC unroll quads
        for (size_t k = 0; k < quads; ++k) {
          const auto x = load_as<Quad>(inputs + 4 * k);
          w[k] += (load_as<Quad>(inputs + lanes + 4 * k) - x * w[k]) * (some[step] * power * x);
        }
      }
      for (size_t k = 0; k < quads; ++k) store(weights + first + 4 * k, w[k]);
    }
    rates = rates.subspan(some.size());
  }
}

}  // namespace

class Lms::Samples final : public LinearGradients {
 public:
  explicit Samples(const Lms& model) : LinearGradients(model), model_(model), white_(model.factor_.rows * lanes) {
    if (model.input_ || !model.factor_.empty() || model.noise_.kind != Law::Kind::normal) return;
    for (const double eigenvalue : model.eigenvalues_) deviations_.push_back(std::sqrt(eigenvalue));
    deviations_.push_back(model.noise_.deviation);
  }

 private:
  static constexpr size_t lanes = Random::lanes;

  bool descend(Random& random, View rates, Span weights) override {
    if (deviations_.size() != 2) return false;
    const double unit = deviations_[1] / deviations_[0];
    if (!(unit > 1e-50 && unit < 1e50)) return false;
    scale(weights, 1 / unit);
    descend_one(random, rates, square(deviations_[0]), weights.data());
    scale(weights, unit);
    return true;
  }

  void draw(Random& random, const size_t* /*rows*/) override {
    const Span sample = this->sample();
    if (!deviations_.empty()) return random.fill_normal_rows(sample, deviations_);
    const Span inputs = sample.first(sample.size() - lanes);
    if (const Matrix& factor = model_.factor_; factor.empty()) {
      model_.input_law().fill(random, inputs);
    } else {
      random.fill_normal(white_);
      std::ranges::fill(inputs, 0);
      multiply_add(factor.rows, factor.columns, lanes, {factor.values.data(), factor.columns, 1}, white_.data(), lanes,
                   inputs.data(), lanes);
    }
    model_.noise_.fill(random, sample.last(lanes));
  }

  const Lms& model_;
  Vector deviations_;  ///< Of the inputs and the noise, if all are independent Gaussians.
  Vector white_;
};

Lms::Lms(Vector eigenvalues, Law noise) : noise_(std::move(noise)) { eigenvalues_ = std::move(eigenvalues); }

Lms::Lms(const Matrix& covariance, Law noise) : noise_(std::move(noise)), factor_(cholesky(covariance)) {
  Eigensystem system = symmetric_eigensystem(covariance);
  eigenvalues_ = std::move(system.values);
  basis_ = std::move(system.vectors);
  for (double& value : eigenvalues_) value = value > 1e-15 * dimension() * eigenvalues_[0] ? value : 0;
}

Lms::Lms(const Law& input, Law noise) : input_(input), noise_(std::move(noise)) { eigenvalues_ = {input.moment(2)}; }

std::unique_ptr<Gradients> Lms::gradients() const { return std::make_unique<Samples>(*this); }

std::shared_ptr<const GradientNoise> Lms::noise(Fidelity fidelity, double /*products*/) const {
  const bool own_law = input_ && fidelity != Fidelity::gaussian;
  return spectrum_noise(eigenvalues_, square(noise_.deviation),
                        own_law ? input_->moment(4) / square(eigenvalues_[0]) : 3);
}

SampledUpdate Lms::sampled_update() const {
  const size_t n = dimension();
  SampledUpdate update;
  std::vector<Formula> x(n);
  Formula error = Formula::variable(2 * n);
  for (size_t i = 0; i < n; ++i) {
    update.laws.push_back(input_.value_or(Law::normal(0, factor_.empty() ? std::sqrt(eigenvalues_[i]) : 1)));
    if (factor_.empty()) x[i] = Formula::variable(n + i);
    for (size_t j = 0; j < factor_.columns; ++j) x[i] = x[i] + factor_(i, j) * Formula::variable(n + j);
    error = error - x[i] * Formula::variable(i);
  }
  update.laws.push_back(noise_);
  for (const Formula& input : x) update.direction.push_back(error * input);
  return update;
}

Views views_of(const std::shared_ptr<const Lms>& model) {
  constexpr size_t highest = 8;
  Views views = linear_views(model);
  offer_update(views, [model] { return model->sampled_update(); });
  if (model->dimension() > 1) return views;
  views.closed_forms = {[model](double rate) { return lms_tail_exponent(model->input_law(), rate); },
                        [model](double rate, size_t order) {
                          return lms_equilibrium_moments(jump_moment_series(model->sampled_update(), 0, highest), rate,
                                                         order);
                        },
                        [](const DriftDiffusion& approximation) {
                          Vector drift(2);
                          Vector diffusion(2);
                          approximation.coefficients(0, Vector{0, 1}, drift, diffusion);
                          return linear_diffusion_moments(-drift[1], diffusion[0], diffusion[1] - diffusion[0]);
                        }};
  return views;
}

}  // namespace sgdcast
