#include "phase/equations.hpp"

namespace sgdcast {

Vector HeavyBall::breakpoints(double from, double to) const {
  Vector times = momentum.breakpoints(from + 0.5, to + 0.5);
  for (double& time : times) time -= 0.5;
  return merge_times(times, kick.breakpoints(from, to));
}

double HeavyBall::friction(double time) const {
  return std::max(1 - momentum.at(time + 0.5), momentum.is_constant() ? 0 : 1 / (time + 2));
}

// On a grid many points in a row share their weight.
DriftDiffusion::Bound Kramers::bind(Vector points) const {
  const size_t count = points.size() / 2;
  Vector weights;
  for (size_t p = 0; p < count; ++p) {
    if (p == 0 || points[p] != points[p - 1]) weights.push_back(points[p]);
  }
  return [this, count, points = std::move(points), kicks = ball_.kick.bind(weights), distinct = weights.size()](
             double time, Span drift, Span diffusion) {
    Vector force(distinct);
    Vector noise(distinct);
    kicks(time, force, noise);
    const double mass = ball_.mass(time);
    std::ranges::fill(diffusion, 0);
    for (size_t p = 0, k = 0; p < count; ++p) {
      k += p > 0 && points[p] != points[p - 1] ? 1 : 0;
      drift[p] = points[count + p];
      drift[count + p] = (force[k] - 2 * (1 - mass) * drift[p]) / mass;
      diffusion[3 * count + p] = noise[k] / square(mass);
    }
  };
}

Overdamped::Overdamped(HeavyBall ball, bool builds_up) : ball_(ball), builds_up_(builds_up) {
  if (&ball.kick.sketch() != &ball.kick)
    sketch_ = std::make_unique<Overdamped>(HeavyBall{ball.kick.sketch(), ball.momentum, ball.chain}, builds_up);
}

double Overdamped::gain(double time) const {
  const double friction = ball_.friction(time);
  const double lacking = ball_.chain == nullptr ? std::exp(-friction * time / ball_.mass(time))
                                                : std::pow(std::max(0.0, 1 - friction), time + 0.5);
  return (builds_up_ ? 1 - lacking : 1) / friction;
}

void Overdamped::coefficients(double time, View points, Span drift, Span diffusion) const {
  ball_.kick.coefficients(time, points, drift, diffusion);
  scale(drift, gain(time));
  scale(diffusion, square(gain(time)));
}

// The gain is the same at every state, so samples of it hide nothing between the nodes.
Enclosure Overdamped::enclose(const Box& box, double from, double to) const {
  constexpr int samples = 16;
  double least = gain(from);
  double most = least;
  for (int k = 1; k <= samples && from < to && depends_on_time(); ++k) {
    const double own = gain(std::lerp(from, to, 1.0 * k / samples));
    std::tie(least, most) = std::pair(std::min(least, own), std::max(most, own));
  }
  const auto times = [](Extremes each, double low, double high) {
    return Extremes{each.low * (each.low < 0 ? high : low), each.high * (each.high < 0 ? low : high),
                    each.change * high + (high > low ? std::max(-each.low, each.high) * (high - low) : 0)};
  };
  Enclosure all = ball_.kick.enclose(box, from, to);
  all.drift[0] = times(all.drift[0], least, most);
  all.diffusion[0] = times(all.diffusion[0], square(least), square(most));
  return all;
}

std::unique_ptr<DriftDiffusion> Overdamped::excerpt(std::span<const Box> boxes) const {
  std::unique_ptr<DriftDiffusion> kick = ball_.kick.excerpt(boxes);
  if (!kick) return nullptr;
  auto few = std::make_unique<Overdamped>(HeavyBall{*kick, ball_.momentum, ball_.chain}, builds_up_);
  few->own_kick_ = std::move(kick);
  return few;
}

DensityProblem with_step(const DensityProblem& problem) {
  return {{problem.start[0], 0},
          problem.covariance.empty() ? Vector() : Vector{problem.covariance[0], 0, 0, 0},
          problem.times};
}

Condition with_step(const Condition& target) {
  if (!target) return {};
  Condition wide = [target](View points, Span values) { target(points.first(values.size()), values); };
  if (target.enclose) wide.enclose = [target](const Box& box) { return target.enclose({box[0]}); };
  if (const auto motion = target.motion) {
    wide.motion = std::make_shared<const Condition::Motion>(Condition::Motion{
        [motion](double time) { return with_step(motion->at(time)); },
        [motion](const Box& box, double from, double to) { return motion->changes({box[0]}, from, to); },
        motion->breakpoints});
  }
  return wide;
}

}  // namespace sgdcast
