#include "refine/gaussians.hpp"

#include <utility>

#include "grid/start.hpp"
#include "grid/travel.hpp"

namespace sgdcast {

Box box_around(const std::vector<Gaussian>& frames, double deviations) {
  constexpr double least_relative = 1e-6;
  constexpr double least = 1e-30;
  Box box(frames[0].mean.size(), {inf, -inf});
  for (const Gaussian& gaussian : frames) {
    for (size_t i = 0; i < box.size(); ++i) {
      const double reach = std::max(deviations * std::sqrt(std::abs(gaussian.covariance(i, i))),
                                    least_relative * std::abs(gaussian.mean[i]) + least);
      box[i] = {std::min(box[i][0], gaussian.mean[i] - reach), std::max(box[i][1], gaussian.mean[i] + reach)};
    }
  }
  return box;
}

DensitySolution moments_of(const std::vector<Gaussian>& frames) {
  DensitySolution solution;
  for (const Gaussian& gaussian : frames) {
    append(solution.mean, gaussian.mean);
    append(solution.covariance, gaussian.covariance.values);
  }
  return solution;
}

DensitySolution draw_gaussians(const std::vector<Gaussian>& frames, const DensityProblem& problem,
                               const GridOptions& options, const Observer& observer) {
  DensitySolution known = moments_of(frames);
  if (!all_finite(known.mean)) return known;
  // A narrow law that goes far is drawn in a window that goes with it.
  std::vector<Gaussian> centred = frames;
  Matrix offsets(frames.size(), problem.start.size());
  for (size_t j = 0; j < frames.size(); ++j) {
    std::ranges::transform(frames[j].mean, problem.start, offsets.row(j).begin(), std::minus());
    centred[j].mean = problem.start;
  }
  const bool travels = options.bounds.empty() && options.cells.empty() && !problem.times.empty() &&
                       is_worth_following(box_around(frames, 6), box_around(centred, 6));
  const auto draw = [&](Frames& drawn, double /*time_tolerance*/, Effort& effort) {
    constexpr double cell_cost = 100;
    constexpr double line_cost = 1000;
    for (const Gaussian& gaussian : travels ? centred : frames) {
      effort.spend(cell_cost * drawn.grid().size() + line_cost * std::pow(40, gaussian.mean.size() - 1));
      drawn.record(gaussian_masses(drawn.grid(), gaussian.mean, gaussian.covariance.values, 2));
    }
  };
  DensityPlan plan{{{draw, high_order}}, box_around(travels ? centred : frames, 6), Wanted::shape, false};
  if (travels) plan.offsets = offsets;
  DensitySolution solution = refine_density(plan, problem, options, observer);
  solution.mean = std::move(known.mean);
  solution.covariance = std::move(known.covariance);
  double before = 0;
  double moment = 1;
  for (size_t k = 0; k < solution.moments.size(); ++k) {
    before = std::exchange(moment, solution.mean[0] * moment + k * solution.covariance[0] * before);
    solution.moments[k] = moment;
  }
  return solution;
}

}  // namespace sgdcast
