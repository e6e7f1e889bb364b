#include "descent/curvature.hpp"

#include <utility>

#include "descent/descent.hpp"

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

double tried_rate(const std::shared_ptr<const LearningModel>& model, const Rule& rule, const Start& start, double end,
                  const std::function<Curvature(View weights, Random& random, Care care)>& curvature) {
  constexpr double trial_work = 2e9;
  constexpr double untimed_updates = 2000;
  constexpr double margin_used = 1.5;  // Of the safe rate's factor of two.
  if (rule.precondition) return 0;
  const size_t lanes = model->lanes();
  const size_t tiles = lanes == 1 ? 2 : 1;
  const double wanted = end > 0 ? end : untimed_updates;
  const double horizon =
      std::ceil(std::min(wanted, wanted * trial_work / (tiles * lanes * descent_cost(*model, rule, wanted))));
  Random random(0, 0);

  // The least safe rate along the runs; 0 if one fails.
  const auto allowed_by_runs = [&](double rate) {
    Rule tried = rule;
    tried.rate = constant_schedule(rate);
    tried.average_after.reset();
    const auto process = descent_process(model, tried, start);
    double allowed = inf;
    for (size_t k = 0; k < tiles; ++k) {
      const auto tile = process->start(Random(1, k));
      const auto run = [&](size_t lane) { return Snapshot{tile->state(), {}, lanes}.lane(lane); };
      const double first_loss = model->has_loss() ? model->loss(run(0)) : 0;
      for (double t = 0; t < horizon && rate <= 4 * allowed;) {
        const double from = std::exchange(t, std::min(horizon, 2 * t + 1));
        tile->advance(from, t);
        if (!all_finite(tile->state())) return 0.0;
        for (size_t lane = 0; lane < lanes; lane += 8)
          allowed = std::min(allowed, curvature(run(lane), random, Care::rough).safe_rate(rule));
      }
      if (model->has_loss() && !(model->loss(run(0)) <= first_loss + std::abs(first_loss))) return 0.0;
    }
    return allowed;
  };

  const StartSampler starts(start);
  double rate = inf;
  for (int draw = 0; draw < (start.is_point() ? 1 : 2); ++draw)
    rate = std::min(rate, curvature(starts.draw(random, 1), random, Care::full).safe_rate(rule));
  const bool is_flat = rate == inf;
  if (is_flat) rate = 1;
  for (int trial = 0; trial < 40 && rate > 0; ++trial) {
    const double allowed = allowed_by_runs(rate);
    if (allowed == inf && is_flat) return 0;
    if (rate <= margin_used * allowed) return rate;
    rate = std::max(allowed, rate / 4);
  }
  return 0;
}

}  // namespace sgdcast
