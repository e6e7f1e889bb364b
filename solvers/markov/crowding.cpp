#include "markov/crowding.hpp"

#include "markov/preview.hpp"

namespace sgdcast {
namespace {

// The time spent at each node by the paths that are among the first to arrive.
Vector early_visits(const JumpChain& chain, const Grid& grid, Vector start, const Preview& seen, Effort& effort) {
  constexpr double few = 0.03;
  const double fastest = max_abs(chain.outflow);
  for (double rate = 4 / sum_abs(seen.visits);; rate *= 2) {
    const std::unique_ptr<Resolvent> resolvent = make_resolvent(chain, grid, rate, effort, 1);
    Vector chances = chain.arrive;
    resolvent->backward(chances);
    if (dot(chances, start) > few * sum(seen.exits) && rate < fastest) continue;
    resolvent->forward(start);
    std::ranges::transform(start, chances, start.begin(), std::multiplies());
    return start;
  }
}

struct Crowd {
  double share = 0;
  double mean = 0;
  double deviation = 0;
};

// How something is shared among the nodes of one axis.
struct Marginal {
  const Axis& axis;
  Vector shares;

  Marginal(const Grid& grid, size_t i, View weights) : axis(grid.axes[i]), shares(axis.cells) {
    for (size_t node = 0; node < weights.size(); ++node) shares[grid.index(node, i)] += std::abs(weights[node]);
    scale(shares, 1 / sum(shares));
    if (!all_finite(shares)) throw SolverError("no paths were seen");
  }

  Crowd between(size_t first, size_t end) const {
    const Vector places = axis.nodes();
    const View own = View(shares).subspan(first, end - first);
    const double mean = dot(own, View(places).subspan(first, own.size())) / sum(own);
    double moment = 0;
    for (size_t k = first; k < end; ++k)
      moment += shares[k] * (square(places[k] - mean) + square(axis.width(places[k])) / 12);
    return {sum(own), mean, std::sqrt(moment / sum(own))};
  }

  // One, or two that lie far apart beside their widths.
  std::vector<Crowd> crowds() const {
    constexpr double narrower = 0.4;
    const Crowd all = between(0, axis.cells);
    const size_t middle = std::clamp<size_t>(ceil_size(std::max(0.0, axis.position(all.mean))), 1, axis.cells - 1);
    const Crowd below = between(0, middle);
    const Crowd above = between(middle, axis.cells);
    const bool is_split = below.deviation < narrower * all.deviation && above.deviation < narrower * all.deviation;
    return is_split ? std::vector{below, above} : std::vector{all};
  }

  // The cells on one side that hold less than a slight share together.
  size_t spare(size_t side, double slight) const {
    size_t count = 0;
    for (double beyond = 0; (beyond += shares[side == 0 ? count : axis.cells - 1 - count]) < slight;) ++count;
    return count;
  }
};

// Adds about `length` to the map's coordinate. A second focus takes back the cells that the first would add far away.
void add_crowds(AxisMap& map, const Marginal& marginal, double narrowest, double length) {
  constexpr double reach = 1.5;  // In deviations.
  constexpr double wider = 3;
  for (const auto& [share, mean, deviation] : marginal.crowds()) {
    const double width = reach * std::max(deviation, narrowest);
    const double weight = std::sqrt(share) * length / (2 * std::log(wider));
    map.foci.push_back({mean, width, weight});
    map.foci.push_back({mean, wider * width, -weight});
  }
}

// Differences are of low order at a wall, so it keeps its distance from the paths. The target lies a cell beyond the
// exits.
void cut_back(Axis& axis, const Marginal& exits, const Marginal& early, const Marginal& visits, double slight) {
  constexpr double margin = 0.25;
  const Axis& rough = exits.axis;
  std::array<double, 2> ends{};
  for (size_t side = 0; side < 2; ++side) {
    const double cut =
        std::min({exits.spare(side, slight) - 1.0, 1.0 * early.spare(side, slight), 1.0 * visits.spare(side, slight)});
    ends[side] = axis.map.to_coordinate(rough.at(side == 0 ? cut - 0.5 : rough.cells - 0.5 - cut));
  }
  if (!axis.is_final[0]) axis.low = std::max(axis.low, std::lerp(ends[0], ends[1], -margin));
  if (!axis.is_final[1]) axis.high = std::min(axis.high, std::lerp(ends[1], ends[0], -margin));
}

// By the paths on `rough`, which has the same bounds. It cuts those of `plain` too.
Grid crowded_by(const Grid& rough, Grid& plain, const ChainOn& chain_on, double slight, Effort& effort) {
  const auto [chain, start] = chain_on(rough);
  const Preview seen = preview(chain, rough, start, effort);
  const Vector soon = seen.exits.empty() ? Vector() : early_visits(chain, rough, start, seen, effort);
  const bool is_whole = seen.longest < inf && sum(start) > 1 - slight;  // None is lost, or starts in the target.
  Grid grid = plain;
  for (size_t i = 0; i < grid.dimension(); ++i) {
    if (plain.axes[i].is_periodic()) continue;
    const Marginal exits(rough, i, seen.exits);
    const Marginal early(rough, i, soon);
    const Marginal visits(rough, i, seen.visits);
    if (is_whole) cut_back(plain.axes[i], exits, early, visits, slight);
    Axis& axis = grid.axes[i] = plain.axes[i];
    constexpr double some = 1e-4;
    if (exits.shares.front() > some && exits.shares.back() > some) continue;  // The target encloses the paths.
    const double length = axis.high - axis.low;
    const double narrowest = early.between(0, early.axis.cells).deviation / 2;
    add_crowds(axis.map, exits, narrowest, length);
    add_crowds(axis.map, early, narrowest, length);
    add_crowds(axis.map, visits, narrowest, length / 2);
    for (size_t side = 0; side < 2; ++side) axis.set_edge(side, plain.axes[i].edge(side));
  }
  return grid;
}

}  // namespace

// The grid that is given may hardly see the target, so the paths are looked at again on the one that it suggests.
Grid crowded_to_paths(const Grid& grid, const ChainOn& chain_on, double slight, Effort& effort) try {
  Grid plain = grid;
  const Grid first = crowded_by(grid, plain, chain_on, slight, effort);
  Grid crowded = crowded_by(first, plain, chain_on, 0, effort);
  for (Axis& axis : crowded.axes) {
    if (!axis.is_periodic()) axis.cells = grid.dimension() == 3 ? 12 : 20;
  }
  return crowded;
} catch (const SolverError&) {
  return grid;
}

}  // namespace sgdcast
