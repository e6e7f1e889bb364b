#include "network/network.hpp"

#include "linear/krylov.hpp"

namespace sgdcast {
namespace {

class NetworkSampler final : public Sampler {
 public:
  NetworkSampler(const Network& network, bool full_hessian)
      : data_(network.training()), propagator_(network.architecture(), full_hessian) {}

  void move(const Move& move, Random& /*random*/, const size_t* rows) override {
    propagator_.move(move, data_.inputs.row(rows[0]), data_.targets.row(rows[0]));
  }

  void mean_move(const Move& move) override {
    const double rate = *move.rate / data_.inputs.rows;
    const double curvature = move.curvature != nullptr ? *move.curvature / data_.inputs.rows : 0;
    Move each = move;
    each.rate = &rate;
    if (move.curvature != nullptr) each.curvature = &curvature;
    for (size_t row = 0; row < data_.inputs.rows; ++row)
      propagator_.move(each, data_.inputs.row(row), data_.targets.row(row));
  }

  // By conjugate gradients on Gauss-Newton products, so no matrix is formed. A gradient lies in that matrix's range.
  void precondition(const double* weights, Span step) override {
    const LinearMap hessian = [&](View v, Span out) {
      const double zero = 0;
      const double minus_one = -1;
      std::ranges::fill(out, 0);
      mean_move({weights, v.data(), out.data(), &zero, &minus_one});
    };
    solve_conjugate_gradient(hessian, Vector(step.begin(), step.end()), step, 1e-8, 50);
  }

 private:
  const Samples& data_;
  Propagator propagator_;
};

size_t class_of(View values) {
  return values.size() == 1 ? (values[0] > 0.5 ? 1 : 0) : std::ranges::max_element(values) - values.begin();
}

}  // namespace

Network::Network(Architecture architecture, Samples training, Samples test, bool classifies)
    : architecture_(std::move(architecture)),
      training_(std::move(training)),
      test_(std::move(test)),
      classifies_(classifies) {}

std::unique_ptr<Sampler> Network::sampler(const Rule& rule) const {
  return std::make_unique<NetworkSampler>(*this, rule.full_hessian);
}

SampledUpdate Network::sampled_update() const {
  return slice_update(architecture_, training_, Vector(dimension()), identity(dimension()));
}

Start Network::default_start() const {
  Start start{Vector(dimension())};
  for (size_t l = 1; l < architecture_.layers.size(); ++l)
    start.deviation.resize(architecture_.offset(l + 1), 1 / std::sqrt(architecture_.layers[l - 1]));
  return start;
}

Score Network::score(const Samples& samples, View weights) const {
  Propagator propagator(architecture_, false);
  Score score;
  for (size_t row = 0; row < samples.inputs.rows; ++row) {
    score.loss += propagator.evaluate(weights.data(), samples.inputs.row(row), samples.targets.row(row));
    score.accuracy += class_of(propagator.outputs()) == class_of(samples.targets.row(row)) ? 1 : 0;
  }
  return {score.loss / samples.inputs.rows, score.accuracy / samples.inputs.rows};
}

double Network::loss_and_gradient(View weights, Span gradient) const {
  const double minus_one = -1;
  std::ranges::fill(gradient, 0);
  NetworkSampler(*this, false).mean_move({weights.data(), nullptr, gradient.data(), &minus_one});
  return score(training_, weights).loss;
}

Curvature Network::measure_curvature(View weights, Random& random, const Observer& observer) const {
  Propagator propagator(architecture_, false);
  Curvature curvature;
  const size_t stride = ceil_size(rows() * architecture_.outputs() * sample_cost() / 2e10);
  double seen = 0;
  for (size_t row = 0; row < rows(); row += stride, ++seen) {
    const double trace =
        propagator.curvature_trace(weights.data(), training_.inputs.row(row), training_.targets.row(row));
    curvature.trace += trace;
    curvature.largest_sample = std::max(curvature.largest_sample, trace);
  }
  curvature.trace /= seen;
  if (!(curvature.trace > 0 && curvature.trace < inf)) return curvature;

  // The gain falls as 1/k once the direction has settled. The quotient is averaged over the second half.
  const size_t steps = static_cast<size_t>(std::clamp(1e10 / sample_cost(), 2000.0, 40000.0));
  Vector direction(dimension());
  Vector image(dimension());
  random.fill_normal(direction);
  double running = curvature.trace;
  double total = 0;
  for (size_t k = 0; k < steps; ++k) {
    if (k % 256 == 0) poll(observer, static_cast<double>(k) / steps);
    const double zero = 0;
    const double minus_one = -1;
    const size_t row = random.below(rows());
    scale(direction, 1 / norm(direction));
    std::ranges::fill(image, 0);
    propagator.move({weights.data(), direction.data(), image.data(), &zero, &minus_one}, training_.inputs.row(row),
                    training_.targets.row(row));
    const double quotient = dot(direction, image);
    running += (quotient - running) / std::min(k + 2.0, 500.0);
    if (2 * k >= steps) total += quotient;
    add_scaled(direction, std::min(0.5 / curvature.trace, 10 / (running * (k + 1))), image);
  }
  curvature.largest_eigenvalue = total / std::floor(steps / 2.0);
  return curvature;
}

Curvature Network::curvature(const Start& start) const {
  Random random(0, 0);
  const StartSampler starts(start);
  Curvature worst;
  for (int draw = 0; draw < (start.is_point() ? 1 : 2); ++draw) {
    const Curvature own = measure_curvature(starts.draw(random, 1), random);
    worst = {std::max(worst.largest_eigenvalue, own.largest_eigenvalue), std::max(worst.trace, own.trace),
             std::max(worst.largest_sample, own.largest_sample)};
  }
  return worst;
}

}  // namespace sgdcast
