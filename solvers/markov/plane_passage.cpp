#include "markov/plane_passage.hpp"

#include <numeric>

#include "grid/targets.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

constexpr double draws_to_look = 20'000;
constexpr size_t longest_rule = 256;

struct Crossing {
  Vector state;
  double flow;
};

// Where lines along an axis enter or leave the target.
std::vector<Crossing> crossings_along(const Grid& grid, size_t i, const Condition& target, View exits) {
  constexpr double least_flow = 1e-300;
  const Vector along = Grid{{grid.axes[i]}}.refined(32).points();
  std::vector<Crossing> found;
  for (const double across : Grid{{grid.axes[1 - i]}}.refined(8).points()) {
    for (const Crossings::One& each : crossings(target, {across, across}, i, along, 0).all) {
      Crossing& crossing = found.emplace_back(Crossing{{across, across}, least_flow});
      crossing.state[i] = std::midpoint(along[each.sample], along[each.sample + 1]);
      if (exits.empty()) continue;
      const auto near = [&](size_t j) {
        return stencil(grid.axes[j], grid.axes[j].position(crossing.state[j]), 2, Edges::clamp);
      };
      for_each_weight(grid, {near(0), near(1)}, 1,
                      [&](size_t node, double share) { crossing.flow += share * exits[node]; });
    }
  }
  return found;
}

}  // namespace

PlanePassage::PlanePassage(const UpdateChain& chain, const Condition& target, View start, Vector goal, bool is_final)
    : chain_(chain),
      target_(target),
      goal_(std::move(goal)),
      few_(chain.bulk_draws(draws_to_look, longest_rule, 0)),
      at_goal_{jumps_from(goal_, 0), jumps_from(goal_, 1)},
      barrier_(chain, few_, start, goal_),
      is_final_(is_final) {}

PlanePassage::Jumps PlanePassage::jumps_from(View state, size_t axis) const {
  Matrix all(2, few_.weights.size());
  few_.fill(chain_.rate(1), state, all.values);
  const View jumps = all.row(axis);
  if (!all_finite(jumps)) return {};
  const double mean = dot(jumps, few_.weights);
  double variance = 0;
  for (size_t q = 0; q < jumps.size(); ++q) variance += few_.weights[q] * square(jumps[q] - mean) / chain_.batch();
  const double length = std::sqrt(variance + square(mean));
  double fourth = 0;
  for (size_t q = 0; q < jumps.size(); ++q)
    fourth += few_.weights[q] * square(square(jumps[q] - mean) / (variance * chain_.batch()));
  return {length, std::sqrt(variance), (fourth - 3) / chain_.batch()};
}

// Each run of crossings is cut down to those that take most of its flow.
std::vector<PlanePassage::Edge> PlanePassage::edges_along(const Grid& grid, size_t i, View exits) const {
  constexpr double gap = 3;      // In cells, between two runs.
  constexpr double rest = 0.05;  // Of the flow, at either end.
  std::vector<Crossing> crossings = crossings_along(grid, i, target_, exits);
  std::ranges::sort(crossings, {}, [&](const Crossing& each) { return std::pair(each.state[i], each.state[1 - i]); });
  std::vector<Edge> edges;
  for (auto first = crossings.begin(); first != crossings.end();) {
    const auto is_apart = [&](const Crossing& a, const Crossing& b) {
      return b.state[i] >= a.state[i] + gap * grid.axes[i].width(a.state[i]);
    };
    const auto end = std::min(std::adjacent_find(first, crossings.end(), is_apart), crossings.end() - 1) + 1;
    Vector passed;
    for (auto each = first; each != end; ++each) passed.push_back(each->flow + (passed.empty() ? 0 : passed.back()));
    const auto at = [&](double share) -> const Vector& {
      return first[std::ranges::lower_bound(passed, share * passed.back()) - passed.begin()].state;
    };
    edges.push_back({at(rest)[i], at(1 - rest)[i], at(0.5)});
    first = end;
  }
  return edges;
}

// In the geometric mean of the axes.
double PlanePassage::cells_in_jump(const Grid& grid) const {
  const auto along = [&](size_t i) { return at_goal_.at(i).deviation / grid.axes[i].width(goal_[i]); };
  return std::sqrt(along(0) * along(1));
}

Grid PlanePassage::rough(const Grid& grid) const {
  constexpr double usual = 2.0 / 3;
  constexpr double fewest = 12;
  constexpr double rough_folds = 1.5;
  constexpr double finest = 2;  // Cells in a jump. More would only ask for more draws.
  const double least = std::min(usual, fewest / std::min(grid.axes[0].cells, grid.axes[1].cells));
  return barrier_.resolved_by(grid.refined(std::clamp(finest / cells_in_jump(grid), least, usual)), rough_folds);
}

Grid PlanePassage::graded(Grid grid, const Preview& seen, double negligible) {
  constexpr double cell_in_jump = 0.7;
  constexpr double even_cells = 1.7;     // Cells stay about as fine within so many of an edge.
  constexpr double most_added = 2.5;     // By one focus, over the cells that were there.
  constexpr double worth_a_focus = 0.2;  // In cells for each fold.
  constexpr double noiseless = 1e-6;
  constexpr size_t most_foci = 3;
  constexpr size_t most_nodes = 900;
  is_final_ = true;
  rarest_ = rarest_draw(negligible, 10 * seen.longest);
  if (!seen.visits.empty()) visited_.emplace(grid).see(seen.visits);
  if (!seen.stakes.empty() && negligible > 0) stakes_.emplace(grid).see_frame(seen.stakes);
  const Grid plain = grid;
  for (size_t i = 0; i < 2; ++i) {
    Axis& axis = grid.axes[i];
    for (const auto& [from, to, state] :
         axis.is_periodic() || barrier_.hides_goal() ? std::vector<Edge>() : edges_along(plain, i, seen.exits)) {
      const Jumps jumps = jumps_from(state, i);
      if (!(jumps.deviation > noiseless * jumps.length) || axis.map.foci.size() >= most_foci) continue;
      const double cell = jumps.length * cell_in_jump;
      const double scale = std::max(even_cells * cell, (to - from) / 2);
      const double middle = std::midpoint(from, to);
      const double folds = std::asinh((middle - axis.edge(0)) / scale) + std::asinh((axis.edge(1) - middle) / scale);
      const double lacking =
          std::min(scale / cell - scale / axis.width(middle), most_added * plain.axes[i].cells / folds);
      if (lacking > worth_a_focus) axis.focus(middle, scale, lacking);
    }
  }
  grid = barrier_.resolved_by(std::move(grid), 1);
  return grid.refined(std::min(1.0, std::sqrt(1.0 * std::max(most_nodes, plain.size()) / grid.size())));
}

// An axis without noise has no kurtosis.
bool PlanePassage::is_mild() const { return !(at_goal_[0].kurtosis > 1 || at_goal_[1].kurtosis > 1); }

// Their landings must lie closer than the cells, or they would not resolve the target's shares.
double PlanePassage::plain_draws(const Grid& grid) const {
  constexpr double usual_cells = 16;
  constexpr double in_cell = 800;                   // If a jump is a cell long.
  const double even_draws = is_mild() ? 200 : 900;  // On the usual cells.
  return std::max(even_draws * std::pow(grid.fineness() / usual_cells, 1.5), in_cell * square(cells_in_jump(grid)));
}

// A node's error grows as its draws reach farther into the tails, so they fall only slowly with its stake.
std::vector<int> PlanePassage::levels(const Grid& grid, View start) const {
  constexpr double stake_of_level = 0.01;
  constexpr double coarsest = 2;
  // Of the start. While the mass lies on a few nodes, no neighbours even out their errors.
  constexpr double much = 0.01;
  std::vector<int> all(grid.size());
  const std::optional<Occupancy> stakes = stakes_ ? std::optional(stakes_->on(grid)) : std::nullopt;
  for (size_t node = 0; node < all.size(); ++node) {
    const double level = stakes ? std::log(stakes->peak(node) / stakes->summit()) / std::log(stake_of_level) : 0;
    all[node] = static_cast<int>(std::round(std::clamp(level, 0.0, coarsest)));
    const double own = start.empty() ? 0 : std::abs(start[node]);
    if (own > square(much)) all[node] = own > much ? -1 : 0;
  }
  return all;
}

// Where draws are turned, what counts is how many all nodes have together.
void PlanePassage::add_needs(const Grid& grid, ChainNeeds& needs) const {
  constexpr double usual_nodes = 900;
  constexpr double all_draws = 3e6;  // On those.
  constexpr double most_draws = 1e5;
  constexpr double most_excess = 8;
  needs.rarest = rarest_;
  if (visited_) needs.visited = visited_->on(grid);
  if (is_final_ && has_kink()) needs.levels = levels(grid, needs.start);
  needs.turns = needs.has_kink();
  // Without stakes the bounds may yet be widened, which must not change the draws.
  const double nodes = stakes_ ? grid.size() : square(grid.fineness());
  double shares = stakes_ ? 0 : nodes;
  for (size_t node = 0; stakes_ && node < needs.levels.size(); ++node)
    shares += std::pow(fewer_draws, -std::max(needs.levels[node], 0));
  const double wanted = std::min(
      most_draws, needs.has_kink() ? all_draws * std::pow(nodes / usual_nodes, 1.5) / shares : plain_draws(grid));
  // A chain with two laws gives fewer than it is asked for.
  double& asked = needs.draws = wanted;
  for (int round = 0; round < 2; ++round)
    asked =
        std::min(most_excess * wanted, asked * wanted / chain_.bulk_draws(asked, ceil_size(asked), 0).weights.size());
}

Grid short_of_target(Grid grid, const Box& core, const Condition& target) {
  constexpr double margin = 2;  // In cells.
  const Grid whole = grid;
  for (size_t k = 0; k < 4 && target.enclose && !target.motion; ++k) {
    const size_t side = k % 2;
    const Axis& axis = whole.axes[k / 2];
    Box slab = whole.box();
    const auto inward = [&](double cells) { return axis.at(side == 0 ? cells - 0.5 : axis.cells - 0.5 - cells); };
    for (double cut = 1; cut + margin < axis.cells; ++cut) {
      slab[k / 2][1 - side] = inward(cut + margin);
      if (target.enclose(slab).low == 0 || (side == 0 ? inward(cut) >= core[k / 2][0] : inward(cut) <= core[k / 2][1]))
        break;
      grid.axes[k / 2].set_edge(side, inward(cut));
    }
  }
  return grid;
}

}  // namespace sgdcast
