#include "refine/relay.hpp"

#include "grid/cooling.hpp"
#include "grid/scout.hpp"
#include "refine/stages.hpp"

namespace sgdcast {
namespace {

constexpr double first_share = 0.6;  // Of the tolerance.

void keep_frames(DensitySolution& solution, size_t count) {
  const size_t all = solution.mass.size();
  for (Vector* part : {&solution.mass, &solution.mean, &solution.covariance, &solution.region_mass})
    part->resize(part->size() / all * count);
}

// The mass drifts from where it is towards the wells.
Box guess_after(const Handover& law, const std::vector<Spot>& wells, double tolerance) {
  constexpr double left_out = 1e-3;  // Of the tolerance.
  constexpr double room = 0.1;
  Box box = law.support(left_out * tolerance);
  for (size_t i = 0; i < box.size(); ++i) {
    auto& [low, high] = box[i];
    for (const auto& [centre, widths] : wells) {
      if (widths[i] < inf)
        box[i] = {std::min(low, centre[i] - 2 * widths[i]), std::max(high, centre[i] + 2 * widths[i])};
    }
    box[i] = {low - room * (high - low), high + room * (high - low)};
  }
  return box;
}

}  // namespace

DensitySolution relayed(const DriftDiffusion& guide, const DensityProblem& problem, const GridOptions& options,
                        Ends ends, const LapSolver& solve) {
  if (!guide.depends_on_time() || !options.cells.empty()) return solve(problem, options, std::nullopt);
  const double end = problem.times.back();
  const Box box = options.bounds.empty() ? scout_paths(guide, problem, end) : options.bounds;
  Vector cuts = cooling_times(guide, box, end);
  for (double& time : cuts) time = ends == Ends::whole ? std::ceil(time) : time;
  cuts.push_back(end);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  if (cuts.size() == 1) return solve(problem, options, std::nullopt);

  const std::vector<Spot> wells = cooled_wells(guide, box, problem.times);
  std::vector<DensitySolution> laps;
  DensityProblem part = problem;
  GridOptions own = options;
  Lap lap;
  View times = problem.times;
  Summary all{Stop::converged, 0};
  for (size_t k = 0; k < cuts.size(); ++k) {
    const size_t count = std::ranges::upper_bound(times, cuts[k]) - times.begin();
    part.times.assign(times.begin(), times.begin() + count);
    if (count == 0 || part.times.back() < cuts[k]) part.times.push_back(cuts[k]);
    for (double& time : part.times) time -= lap.from;
    times = times.subspan(count);
    // The first lap has the way from the start and the heaviest tails. What one leaves of its share goes to the rest.
    own.tolerance = k == 0 ? first_share * options.tolerance
                           : std::max((options.tolerance - all.error) / (cuts.size() - k),
                                      (1 - first_share) * options.tolerance / (cuts.size() - 1));
    DensitySolution solution = solve(part, own, lap);
    if (solution.picture.is_spiky) return solve(problem, options, std::nullopt);
    all.error += solution.summary.error;
    all.bounds_matter = all.bounds_matter || solution.summary.bounds_matter;
    if (solution.summary.stop != Stop::converged) all.stop = solution.summary.stop;
    all.rungs = solution.summary.rungs;
    part.start.assign(solution.mean.end() - box.size(), solution.mean.end());
    part.covariance.assign(solution.covariance.end() - box.size() * box.size(), solution.covariance.end());
    lap.from = cuts[k];
    lap.effort_share = 1 / std::sqrt(cuts.size());
    lap.start = std::move(solution.handover);
    lap.guess = guess_after(*lap.start, wells, options.tolerance);
    keep_frames(solution, count);
    if (count > 0) laps.push_back(std::move(solution));
  }
  DensitySolution whole = joined(std::move(laps), problem, options);
  whole.summary = all;
  return whole;
}

}  // namespace sgdcast
