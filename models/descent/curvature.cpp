#include "descent/curvature.hpp"

namespace sgdcast {

Curvature measure_curvature(const LearningModel& model, View weights, double trace_products, Random& random,
                            const Observer& observer, Care care) {
  constexpr double rough_samples = 200;
  constexpr size_t draws_of_a_law = 4000;
  const auto gradients = model.gradients();
  const size_t samples = model.rows() > 0 ? model.rows() : draws_of_a_law;
  const auto draw = [&](size_t row) { gradients->draw(random, model.rows() > 0 ? &row : nullptr); };
  Curvature curvature;
  const size_t stride = ceil_size(std::max(samples * trace_products * model.sample_cost() / 2e10,
                                           care == Care::rough ? samples / rough_samples : 0));
  double seen = 0;
  double squares = 0;
  double sizes = 0;
  for (size_t row = 0; row < samples; row += stride, ++seen) {
    double trace = 0;
    draw(row);
    gradients->trace(weights, {&trace, 1});
    curvature.trace += trace;
    if (model.rows() > 0) curvature.largest_sample = std::max(curvature.largest_sample, trace);
    squares += square(trace);
    sizes += std::abs(trace);
  }
  if (model.rows() == 0 && sizes > 0) curvature.spread = squares / sizes;
  curvature.trace /= seen;
  if (!(curvature.trace > 0 && curvature.trace < inf)) return curvature;

  // The gain falls as 1/k once the direction has settled. The quotient is averaged over the second half.
  const size_t steps = static_cast<size_t>(
      care == Care::rough ? rough_samples : std::clamp(1e10 / model.sample_cost(), 2000.0, 40000.0));
  const Vector zero{0};
  const Vector one{1};
  Vector direction(model.dimension());
  Vector image(model.dimension());
  random.fill_normal(direction);
  double running = curvature.trace;
  double total = 0;
  for (size_t k = 0; k < steps; ++k) {
    if (k % 256 == 0) poll(observer, static_cast<double>(k) / steps);
    draw(random.below(samples));
    scale(direction, 1 / norm(direction));
    gradients->accumulate(weights, {zero, zero, one, direction}, image);
    const double quotient = dot(direction, image);
    running += (quotient - running) / std::min(k + 2.0, 500.0);
    if (2 * k >= steps) total += quotient;
    add_scaled(direction, std::min(0.5 / curvature.trace, 10 / (running * (k + 1))), image);
  }
  curvature.largest_eigenvalue = total / std::floor(steps / 2.0);
  return curvature;
}

}  // namespace sgdcast
