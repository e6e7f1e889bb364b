#include "network/local.hpp"

#include "descent/conjugate_gradient.hpp"

namespace sgdcast {
namespace {

class FrozenNoise final : public GradientNoise {
 public:
  FrozenNoise(Vector eigenvalues, Vector variance)
      : GradientNoise(std::move(eigenvalues), false), variance_(std::move(variance)) {}

  void apply(View /*second*/, View /*cross*/, double constant, Span out) const override {
    std::ranges::copy(variance_, out.begin());
    scale(out, constant);
  }

  double apply_transposed(View weight, Span second, Span cross) const override {
    std::ranges::fill(second, 0);
    std::ranges::fill(cross, 0);
    return dot(weight, variance_);
  }

  double cost() const override { return modes(); }
  double load(View /*gain*/) const override { return 0; }
  Vector settle(View /*gain*/) const override { return variance_; }

 private:
  Vector variance_;
};

}  // namespace

LocalQuadratic local_quadratic(const LearningModel& network, const Rule& rule, const Start& start,
                               const Observer& observer) {
  const auto passes = static_cast<size_t>(std::clamp(2e10 / (network.rows() * network.sample_cost()), 200.0, 20000.0));
  ConjugateGradient descent(network, start.at);
  for (size_t pass = 0; pass < passes && !descent.has_stalled(); ++pass) {
    poll(observer, 0.4 * pass / passes);
    descent.pass();
  }
  if (!std::isfinite(descent.best_loss())) throw InputError("start.at", "the loss is not finite there");
  const Vector& minimum = descent.best();
  const size_t n = network.dimension();
  const auto samples = network.gradients();
  const Vector zero{0};
  const Vector one{1};

  Matrix hessian(n, n);
  Vector unit(n);
  for (size_t i = 0; i < n; ++i) {
    poll(observer, 0.4 + 0.4 * i / n);
    unit[i] = 1;
    samples->accumulate_mean(minimum, {{}, zero, one, unit}, hessian.row(i));
    unit[i] = 0;
  }
  const Eigensystem system = symmetric_eigensystem(hessian);
  Vector eigenvalues = system.values;
  for (double& value : eigenvalues) value = value > 1e-12 * system.values[0] ? value : 0;
  if (!(eigenvalues[0] > 0))
    throw InputError("start.at", "the loss is flat there, so it has no quadratic approximation");

  const Vector slope = multiply_transposed(system.vectors, descent.best_gradient());
  Vector variance(n);
  Random unused(0, 0);
  for (size_t first = 0; first < network.rows(); first += 64) {
    poll(observer, 0.8 + 0.2 * first / network.rows());
    Matrix gradients(std::min<size_t>(64, network.rows() - first), n);
    for (size_t r = 0, row = first; r < gradients.rows; ++r, ++row) {
      samples->draw(unused, &row);
      samples->accumulate(minimum, {{}, one}, gradients.row(r));
    }
    gradients = multiply(gradients, system.vectors);
    for (size_t k = 0; k < gradients.values.size(); ++k)
      variance[k % n] += square(gradients.values[k] - slope[k % n]) / network.rows();
  }

  Vector offset = start.at;
  add_scaled(offset, -1, minimum);
  LocalQuadratic local{
      descent.best_loss(), 0, eigenvalues, {nullptr, rule, {multiply_transposed(system.vectors, offset), Vector(n)}}};
  ModeStart& modes = local.problem.start;
  const Matrix spread = start.is_point() ? Matrix(n, n) : multiply(start.full_covariance(), system.vectors);
  for (size_t i = 0; i < n; ++i) {
    modes.second[i] = square(modes.mean[i]);
    for (size_t j = 0; j < n && !start.is_point(); ++j) modes.second[i] += system.vectors(j, i) * spread(j, i);
    if (eigenvalues[i] == 0) variance[i] = 0;
    if (eigenvalues[i] > 1e-6 * eigenvalues[0]) local.residual_gain += square(slope[i]) / (2 * eigenvalues[i]);
  }
  local.problem.noise = std::make_shared<FrozenNoise>(eigenvalues, variance);
  return local;
}

}  // namespace sgdcast
