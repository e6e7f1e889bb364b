#include "markov/plane_plan.hpp"

#include "grid/scout.hpp"
#include "refine/stages.hpp"

namespace sgdcast {
namespace {

constexpr size_t most_spots = 24;
constexpr double sharp_cell = 0.6;     // In deviations.
constexpr double flank = 4;            // In deviations: the farthest that jumps are taken to start from.
constexpr double rim = 0.1;            // Of the reach. The outermost cells must stay empty, or the bounds are widened.
constexpr double slight_share = 0.02;  // Of the tolerance: the jumps' second moment that may pass an edge.
constexpr double draws_to_look = 2000;
constexpr size_t longest_rule = 64;
constexpr double first_draws = 700;  // Where a cell is a deviation wide.
constexpr double most_draws = 1e5;
constexpr double draws_order = 2.5;
constexpr double usual_cells = 16;  // Along an axis, for such cells.
constexpr double most_cells = 64;
constexpr double long_jump = 0.4;  // In deviations. It takes all the usual draws.
constexpr double most_thinning = 1.0 / 16;
constexpr double usual_flattening = 0.015;    // The usual draws serve up to this chance of it.
constexpr double frequent_flattening = 0.03;  // From here on the strips leave more ripple than turned draws do.
constexpr double turned_thickening = 1.5;
constexpr double most_thickening = 10;

std::vector<Spot> some_of(std::vector<Spot> spots) {
  std::erase_if(spots, [](const Spot& spot) { return !all_finite(spot.centre) || !all_finite(spot.widths); });
  std::vector<Spot> some;
  for (size_t k = 0, count = std::min(spots.size(), most_spots); k < count; ++k)
    some.push_back(spots[k * spots.size() / count]);
  return some;
}

// The lowest and the highest jump, but for those that hold this share of the second moment.
std::array<double, 2> usual_range(View jumps, View weights, double share) {
  std::vector<std::pair<double, double>> moments;
  double slight = 0;
  for (size_t q = 0; q < jumps.size(); ++q)
    slight += share * moments.emplace_back(jumps[q], weights[q] * square(jumps[q])).second;
  std::ranges::sort(moments);
  const auto first_beyond = [&](auto place, const auto& end) {
    for (double passed = place->second; passed < slight && place + 1 != end;) passed += (++place)->second;
    return place->first;
  };
  return {first_beyond(moments.begin(), moments.end()), first_beyond(moments.rbegin(), moments.rend())};
}

// The chance that a draw maps the bulk about a spot to a thin strip, or folds it over.
double flattening(const UpdateChain& chain, Draws& draws, const Spot& spot, const Matrix& jumps) {
  constexpr double thin = 0.3;    // Of the area.
  constexpr double nudge = 1e-4;  // Of a width: so short that it seldom crosses a jump of the update.
  if (!(spot.widths[0] > 0 && spot.widths[1] > 0)) return 0;
  std::array moved{jumps, jumps};
  for (size_t j = 0; j < 2; ++j) {
    Vector state = spot.centre;
    state[j] += nudge * spot.widths[j];
    draws.fill(chain.rate(1), state, moved[j].values);
  }
  double chance = 0;
  for (size_t q = 0; q < jumps.columns; ++q) {
    const auto slope = [&](size_t i, size_t j) {
      return (i == j ? 1 : 0) + (moved[j](i, q) - jumps(i, q)) / (nudge * spot.widths[j]);
    };
    chance += slope(0, 0) * slope(1, 1) - slope(0, 1) * slope(1, 0) < thin ? draws.weights[q] : 0;
  }
  return chance;
}

}  // namespace

double PlanePlan::draws(const Grid& grid) const {
  return std::min(most_draws, share * first_draws * std::pow(fineness(grid), order));
}

// On coarse cells the ripple is the least of the errors, and a spline's ringing would reach far.
PlaneSpread::Weights PlanePlan::weights(const Grid& grid) const {
  constexpr double rippling = 2;
  return has_sharp_jumps && fineness(grid) > rippling ? PlaneSpread::Weights::spline : PlaneSpread::Weights::lagrange;
}

double PlanePlan::fineness(const Grid& grid) const {
  double fineness = bulk.spots.empty() ? grid.fineness() / usual_cells : inf;
  for (const auto& [centre, widths] : bulk.spots) {
    const auto along = [&](size_t i) { return bulk.cell * widths[i] / grid.axes[i].width(centre[i]); };
    fineness = std::min(fineness, std::sqrt(along(0) * along(1)));
  }
  return std::max(fineness, grid.fineness() / most_cells);
}

// The first update needs no more than a cloud, and those of a rough law are few, so both can afford finer grids.
std::vector<Vector> plane_stages(const DriftDiffusion& guide, const DensityProblem& problem,
                                 const Roughness& roughness) {
  const std::array ends{std::min(1.0, roughness.spiky), std::min(3.0, roughness.spiky), roughness.spiky,
                        roughness.sharp};
  std::vector<Vector> stages;
  for (const Vector& times : stages_of(guide, problem)) {
    double last = inf;
    for (const double time : times) {
      const auto lies_between = [&](double end) { return last > 0 && last <= end && end < time; };
      if (last == inf || std::ranges::any_of(ends, lies_between)) stages.emplace_back();
      stages.back().push_back(last = time);
    }
  }
  return stages;
}

PlanePlan plane_plan(const UpdateChain& chain, const DriftDiffusion& guide, const DensityProblem& problem,
                     const Roughness& roughness, double tolerance) {
  const double end = problem.times.empty() ? inf : problem.times.back();
  Bulk bulk{.spots = some_of(scout_bulk(guide, problem)),
            .cell = end <= roughness.sharp ? sharp_cell : 1,
            .reach = Box(2, {inf, -inf})};
  std::vector<Spot> sources = bulk.spots;
  if (!problem.times.empty()) sources.push_back({problem.start, Vector(2)});
  Draws draws = chain.bulk_draws(draws_to_look, longest_rule, square(slight_share) * tolerance);
  Matrix jumps(2, draws.weights.size());
  double longest = 0;
  double flattest = 0;
  for (const Spot& source : sources) {
    const auto& [centre, widths] = source;
    draws.fill(chain.rate(1), centre, jumps.values);
    if (!all_finite(jumps.values)) continue;
    flattest = std::max(flattest, flattening(chain, draws, source, jumps));
    for (size_t i = 0; i < 2; ++i) {
      const auto [down, up] = usual_range(jumps.row(i), draws.weights, slight_share * tolerance);
      const double batch = chain.batch();
      bulk.reach[i] = {std::min(bulk.reach[i][0], centre[i] - flank * widths[i] + std::min(down, 0.0) / batch),
                       std::max(bulk.reach[i][1], centre[i] + flank * widths[i] + std::max(up, 0.0) / batch)};
      double second = 0;
      for (size_t q = 0; q < jumps.columns; ++q) second += draws.weights[q] * square(jumps(i, q));
      if (widths[i] > 0) longest = std::max(longest, std::sqrt(second / batch) / widths[i]);
    }
  }
  for (auto& [low, high] : bulk.reach) {
    if (low < high) std::tie(low, high) = std::pair(low - rim * (high - low), high + rim * (high - low));
  }
  const double thinning = longest > 0 ? std::clamp(std::pow(longest / long_jump, 3), most_thinning, 1.0) : 1;
  // Short jumps also make many updates, whose errors add up.
  bulk.cell = std::min(bulk.cell, std::sqrt(std::sqrt(thinning)));
  const bool turns = flattest > frequent_flattening && end < inf;
  const double thickening =
      std::clamp((turns ? turned_thickening : 1) * flattest / chain.batch() / usual_flattening, 1.0, most_thickening);
  return {std::move(bulk), thinning * thickening, std::min(draws_order, 1 + 3.0 / chain.batch()), turns,
          !draws.turn && chain.batch() == 1};
}

}  // namespace sgdcast
