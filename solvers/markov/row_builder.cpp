#include "markov/row_builder.hpp"

#include <utility>

#include "grid/sampling.hpp"
#include "grid/targets.hpp"
#include "markov/batch.hpp"
#include "markov/spread.hpp"

namespace sgdcast {
namespace {

constexpr double most_draws = 4e5;
constexpr double farthest = 1e300;

// The second or the eighth moment of the jumps, and the parts of it that land below and above the edges.
SGDCAST_KERNEL std::array<double, 3> jump_moments(View landings, View weights, double state,
                                                  std::array<double, 2> edges, bool is_eighth) {
  std::array<Quad, 3> sums{};
  const auto add = [&](Quad x, Quad weight) __attribute__((always_inline)) {
    Quad power = (x - state) * (x - state);
    if (is_eighth) power = power * power * (power * power);
    sums[0] += weight * power;
    sums[1] += x < edges[0] ? weight * power : Quad{};
    sums[2] += x > edges[1] ? weight * power : Quad{};
  };
  size_t q = 0;
  for (; q + 4 <= weights.size(); q += 4)
    add(Quad{landings[q], landings[q + 1], landings[q + 2], landings[q + 3]},
        Quad{weights[q], weights[q + 1], weights[q + 2], weights[q + 3]});
  for (; q < weights.size(); ++q) add(Quad{} + landings[q], Quad{weights[q]});
  std::array<double, 3> totals{};
  for (size_t k = 0; k < 3; ++k) totals[k] = (sums[k][0] + sums[k][1]) + (sums[k][2] + sums[k][3]);
  return totals;
}

}  // namespace

Draws RowGround::draws(double level) const {
  const double cells = grid.fineness();
  if (needs.is_plane) {
    const double fewest = needs.turns ? 520 : 64;  // Fewer would not come from a lattice.
    const double count = std::max(fewest, needs.draws / std::pow(fewer_draws, level));
    return chain.bulk_draws(count, ceil_size(4 * cells), needs.rarest);
  }
  // Next to a target's edge the short jumps matter too.
  const double count = grid.dimension() == 1 ? std::clamp(cells * cells / (target ? 1 : 3), 400.0, most_draws)
                                             : (grid.dimension() == 2 ? 40 : 30) * cells;
  const double more = needs.thickening * std::pow(fewer_draws, -level);
  const double longest = more * 2 * cells;
  // Finitely many jumps need nodes only for their chances. On a lattice nothing else is left to refine.
  constexpr double few_nodes = 16;
  const bool needs_few = chain.is_discrete() && !grid.is_lattice;
  return chain.draws(more * count, ceil_size(needs_few ? std::min(longest, few_nodes * std::cbrt(longest)) : longest));
}

Vector RowGround::state_at(size_t node) const {
  Vector state(grid.dimension());
  for (size_t axis = 0; axis < state.size(); ++axis) state[axis] = points[axis * grid.size() + node];
  return state;
}

RowBuilder::RowBuilder(RowGround& ground)
    : ground_(ground),
      grid_(ground.grid),
      target_(ground.target),
      needs_(ground.needs),
      batch_(ground.chain.batch()),
      is_discrete_(ground.chain.is_discrete()),
      atoms_(ground.draws(0)),
      sums_(grid_.size()) {
  if (needs_.is_plane) plane_.emplace(grid_, needs_.weights);
  for (size_t axis = 0; axis < grid_.dimension(); ++axis)
    edges_[axis] = grid_.is_lattice && !needs_.walls.empty() ? needs_.walls[axis] : grid_.box()[axis];
}

bool RowBuilder::confine(size_t axis, double& x) const {
  const auto [low, high] = edges_[axis];
  if (x >= low && x <= high) return true;
  if (std::isnan(x))
    throw OptionError(Option::model,
                      "the update is not a number at some states; give `bounds` within which it is defined");
  const Wall wall = grid_.axes[axis].walls[x < low ? 0 : 1];
  x = std::clamp(x, -farthest, farthest);
  x = std::clamp(
      wall == Wall::periodic ? x - (high - low) * std::floor((x - low) / (high - low)) : 2 * (x < low ? low : high) - x,
      low, high);
  return wall != Wall::absorbing;
}

Draws& RowBuilder::atoms_at(int level, size_t node, size_t point) {
  if (level != 0 && !other_atoms_.contains(level)) other_atoms_[level] = ground_.draws(level);
  Draws& atoms = level == 0 ? atoms_ : other_atoms_[level];
  if (!needs_.turns || !atoms.turn) return atoms;
  constexpr double apart = 1009;  // A node keeps its draws when the axes are widened.
  effort_->spend(10.0 * atoms.weights.size());
  atoms.turn((point * apart + grid_.number(node, 0)) * apart + grid_.number(node, 1));
  return atoms;
}

void RowBuilder::add_spill(View state, View weights, double factor, Matrix& sums, size_t column) const {
  for (size_t axis = 0; axis < state.size(); ++axis) {
    const std::array<double, 3> parts = jump_moments(View(landings_).subspan(axis * weights.size(), weights.size()),
                                                     weights, state[axis], edges_[axis], needs_.power > 2);
    for (size_t k = 0; k < parts.size(); ++k) sums(3 * axis + k, column) += factor * parts[k];
  }
}

View RowBuilder::land(Draws& atoms, View state, View source, std::optional<size_t> node, double rate, double share) {
  const Cloud* table =
      node && !ground_.tables.empty() && source.data() == state.data() ? &ground_.tables[*node] : nullptr;
  if (table != nullptr) landings_ = table->points.values;
  View weights = table != nullptr ? table->weights : atoms.at(rate, source, landings_);
  size_t count = weights.size();
  effort_->spend((table != nullptr ? 0 : atoms.weights.size() * atoms.cost) +
                 count * (12 * state.size() + (plane_ ? 0 : std::pow(ground_.width, state.size()))) + 400);
  const bool is_convolved = batch_ > 1 && !is_enumerated(count, batch_);
  if (batch_ > 1) {
    Vector cells;
    for (size_t axis = 0; axis < state.size(); ++axis)
      cells.push_back(grid_.axes[axis].width(state[axis]) / (grid_.is_lattice ? 1 : lattice_density));
    const double fineness = state.size() == 1 ? grid_.fineness() : grid_.fineness() / 4;
    weights_.assign(weights.begin(), weights.end());
    average_batch(landings_, weights_,
                  {batch_,
                   cells,
                   std::max(2.0, target_ ? fineness / 16 : 0),
                   8 * fineness,
                   node && state.size() > 1 ? 1 + fineness / 10 : inf,
                   0,
                   {},
                   grid_.is_lattice},
                  *effort_);
    weights = weights_;
    count = weights.size();
  }
  const double factor = table != nullptr ? rate : 1;
  for (size_t axis = 0; axis < state.size(); ++axis) {
    for (size_t q = 0; q < count; ++q) landings_[axis * count + q] = state[axis] + factor * landings_[axis * count + q];
    for (double& x :
         Span(landings_).subspan(axis * count, grid_.is_lattice || grid_.axes[axis].is_periodic() ? count : 0)) {
      if (grid_.axes[axis].is_periodic()) confine(axis, x);
      if (grid_.is_lattice) x = grid_.snapped(axis, x);
    }
  }
  fates_.assign(count, stays);
  if (target_) target_(landings_, fates_);
  if (ground_.line && (is_convolved || !is_discrete_) && ground_.line->may_split(fates_)) {
    if (batch_ == 1) weights_.assign(weights.begin(), weights.end());
    effort_->spend(3000);
    ground_.line->split(is_convolved ? 0 : ceil_size(grid_.fineness() / 4), landings_, weights_, fates_);
    weights = weights_;
    count = weights.size();
  }
  if (needs_.power > 0) add_spill(state, weights, share, node ? ground_.spill : ground_.cloud_spill, node.value_or(0));
  for (size_t axis = 0; axis < state.size(); ++axis) {
    const auto [low, high] = edges_[axis];
    for (size_t q = 0; q < count; ++q) {
      double& x = landings_[axis * count + q];
      if (!(x >= low && x <= high) && fates_[q] == stays && !confine(axis, x)) fates_[q] = absorbed;
    }
  }
  return weights;
}

RowBuilder::Exits RowBuilder::sort_fates(View weights, JumpChain& chain) {
  const size_t count = weights.size();
  const auto is_within = [&](size_t axis, size_t q) {
    return landings_[axis * count + q] >= edges_[axis][0] && landings_[axis * count + q] <= edges_[axis][1];
  };
  Exits exits;
  for (size_t q = 0; q < count; ++q) {
    if (fates_[q] == stays) continue;
    if (fates_[q] == absorbed) {
      exits.lost += weights[q];
      continue;
    }
    meets_target_ = meets_target_ || weights[q] > 0;
    if (plane_ && !is_sharp_ && is_within(0, q) && is_within(1, q)) {
      fates_[q] = stays;
      continue;
    }
    exits.arrive += weights[q];
    chain.enter(fates_[q], weights[q]);
  }
  return exits;
}

void RowBuilder::add_arrivals(View weights, double share, Span arrived) const {
  for (size_t q = 0; q < weights.size(); ++q) {
    if (fates_[q] != stays && fates_[q] != absorbed)
      arrived[target_index(fates_[q], arrived.size())] += share * weights[q];
  }
}

void RowBuilder::to_positions() {
  const size_t count = landings_.size() / grid_.dimension();
  for (size_t axis = 0; axis < grid_.dimension(); ++axis)
    grid_.axes[axis].to_positions(Span(landings_).subspan(axis * count, count));
  if (grid_.is_lattice) std::ranges::transform(landings_, landings_.begin(), [](double x) { return std::round(x); });
}

// It is decided for the whole grid, since a change of stencil from one node to the next would leave a ripple.
bool RowBuilder::has_short_jumps(double rate) {
  constexpr size_t samples = 9;
  constexpr double short_jump = 0.25;  // In cells, as the root of the mean square.
  const size_t d = grid_.dimension();
  size_t votes = 0;
  for (size_t k = 0; k < samples; ++k) {
    const auto node = static_cast<size_t>(scattered(k, 0) * grid_.size());
    const Vector state = ground_.state_at(node);
    const View weights = land(atoms_, state, state, node, rate, 0);
    double least = inf;
    for (size_t axis = 0; axis < d; ++axis) {
      const View along = View(landings_).subspan(axis * weights.size(), weights.size());
      least = std::min(least, jump_moments(along, weights, state[axis], edges_[axis], false)[0] /
                                  square(grid_.axes[axis].width(state[axis])));
    }
    votes += least < square(short_jump) ? 1 : 0;
  }
  return 2 * votes > samples;
}

RowBuilder::Exits RowBuilder::spread_node(Draws& atoms, size_t node, double rate, double part, double mass,
                                          JumpChain& chain) {
  const Vector state = ground_.state_at(node);
  Exits exits;
  const auto add = [&](View source, double share) {
    if (const auto own = spread_batch(atoms, source, node, rate, share, chain)) return exits += *own;
    View weights = land(atoms, state, source, node, rate, share);
    if (share * mass != 1) {
      shared_.assign(weights.begin(), weights.end());
      scale(shared_, share * mass);
      weights = shared_;
    }
    exits += sort_fates(weights, chain);
    to_positions();
    if (plane_ && links_ && !meets_target_) link_cells();
    if (ground_.is_short) effort_->spend(spread_short_jumps(grid_, node, landings_, weights, fates_, sums_));
    const WeightedPoints points{landings_, weights, fates_};
    effort_->spend(plane_ ? (*plane_)(points, node, sums_)
                          : spread_points(grid_, ground_.width, points, sums_, links_ ? &*links_ : nullptr));
  };
  const auto split = ground_.splits.find(node);
  add(state, part * (split == ground_.splits.end() ? 1 : 1 - split->second.share));
  if (split != ground_.splits.end()) add(ground_.state_at(split->second.neighbour), part * split->second.share);
  return exits;
}

void RowBuilder::add_row(size_t node, double rate, bool prunes, Rows& rows) {
  if (prunes != links_.has_value()) links_ = prunes ? std::optional(RowSums(grid_.size())) : std::nullopt;
  meets_target_ = false;
  JumpChain& chain = rows.jumps;
  if (plane_) {
    const auto [arrive, lost] = plane_row(node, rate, chain);
    chain.finish_node(sums_, node, slight_entry(node), arrive, lost);
  } else {
    const Exits exits = spread_node(atoms_, node, rate, 1, 1, chain);
    sums_.drain([&](size_t to, double weight) {
      if (to != node) chain.add(to, weight);
    });
    chain.finish_node(exits.arrive, exits.lost);
  }
  if (!links_) return;
  links_->drain([&](size_t to, double) {
    if (!meets_target_) rows.links.targets.push_back(static_cast<std::uint32_t>(to));
  });
  rows.links.starts.push_back(rows.links.targets.size());
  rows.meets.push_back(meets_target_ ? 1 : 0);
}

void RowBuilder::advance(Draws& atoms, View state, double share, double rate, Cloud& next, Span arrived) {
  const View weights = land(atoms, state, state, std::nullopt, rate, share);
  add_arrivals(weights, share, arrived);
  for (size_t q = 0; q < weights.size(); ++q) {
    if (fates_[q] != stays) continue;
    for (size_t axis = 0; axis < state.size(); ++axis)
      next.points.values.push_back(landings_[axis * weights.size() + q]);
    ++next.points.rows;
    next.weights.push_back(share * weights[q]);
  }
}

}  // namespace sgdcast
