// The part of RowBuilder that serves continuous laws in a plane.
#include <utility>

#include "markov/batch.hpp"
#include "markov/lattice_spread.hpp"
#include "markov/row_builder.hpp"

namespace sgdcast {
namespace {

// Each level serves nodes with a sixteenth of the mass, which makes the least error for the work. A matrix may serve so
// many updates that its slightest nodes decide how fast wells fill.
constexpr int coarsest_built = 2;
constexpr int coarsest_carried = 3;
constexpr int sharp_level = -1;  // Next to a target.

// For a node with this share of the mass at the summit. Level 0 is for a quarter of it.
double level_for(double share, double coarsest) {
  return std::clamp(-std::log(fewer_draws * share) / std::log(square(fewer_draws)), 0.0, coarsest);
}

}  // namespace

// A sudden change of quadrature from one node to the next would be an edge in the mass that each of them carries.
RowBuilder::Exits RowBuilder::spread_by_level(double level, size_t node, double rate, double mass, JumpChain& chain) {
  const double finer = std::floor(level);
  const double share = square(level - finer) * (3 - 2 * (level - finer));
  Exits exits = spread_node(atoms_at(static_cast<int>(finer), node), node, rate, 1 - share, mass, chain);
  if (share > 0) exits += spread_node(atoms_at(static_cast<int>(finer) + 1, node), node, rate, share, mass, chain);
  return exits;
}

double RowBuilder::slight_jump(size_t node) const {
  return std::min(needs_.rarest, ground_.slight_flow() / (needs_.foreseen ? needs_.foreseen->peak(node) : 1));
}

double RowBuilder::slight_entry(size_t node) const {
  constexpr double dropped = 30;  // What a row then leaves out, in such entries.
  if (!needs_.visited) return slight_jump(node);
  return needs_.rarest / std::max(1.0, dropped * grid_.size() * needs_.visited->peak(node));
}

void RowBuilder::link_cells() {
  const size_t count = fates_.size();
  for (size_t q = 0; q < count; ++q) {
    if (fates_[q] != stays) continue;
    const auto below = [&](size_t axis) {
      return static_cast<size_t>(std::clamp(landings_[axis * count + q], 0.0, grid_.axes[axis].cells - 2.0));
    };
    for (const size_t line : {below(0), below(0) + 1})
      add_to(links_->open(line * grid_.axes[1].cells + below(1)), Quad{1, 1, 0, 0});
  }
}

std::optional<RowBuilder::Exits> RowBuilder::spread_batch(Draws& atoms, View source, size_t node, double rate,
                                                          double share, JumpChain& chain) {
  if (!plane_ || batch_ == 1 || is_enumerated(atoms.weights.size(), batch_)) return std::nullopt;
  const View weights = atoms.at(rate, source, landings_);
  effort_->spend(atoms.weights.size() * atoms.cost + 24 * weights.size());
  if (!all_finite(landings_)) return std::nullopt;
  constexpr double points_in_cell = 2.4;
  const double fineness = grid_.fineness();
  // The lattice thins with the draws.
  const double per_deviation = 1 + fineness / 40 * std::sqrt(1.0 * atoms.weights.size() / atoms_.weights.size());
  const Vector state = ground_.state_at(node);
  Vector cells;  // Where the jumps land. The nodes see nothing of a finer lattice but the moments, which it keeps.
  for (size_t axis = 0; axis < 2; ++axis) {
    const double mean = dot(View(landings_).subspan(axis * weights.size(), weights.size()), weights);
    cells.push_back(std::min(grid_.axes[axis].width(state[axis]), grid_.axes[axis].width(state[axis] + mean)) /
                    points_in_cell);
  }
  BatchLaw law =
      batch_law(landings_, weights,
                {batch_, Vector(2, inf), per_deviation, 4 * fineness, inf, slight_jump(node), cells}, *effort_);
  for (size_t axis = 0; axis < 2; ++axis) {
    for (double& x : law.places[axis]) x += state[axis];
  }
  scale(law.weights, share);
  if (needs_.power > 0 || target_) landings_ = product_points(law.places);
  if (needs_.power > 0) add_spill(state, law.weights, 1, ground_.spill, node);
  Exits exits;
  if (target_) {
    fates_.resize(law.weights.size());
    target_(landings_, fates_);
    exits = sort_fates(law.weights, chain);
    for (size_t q = 0; q < fates_.size(); ++q) law.weights[q] = fates_[q] == stays ? law.weights[q] : 0;
  }
  if (links_ && !meets_target_) {
    to_positions();
    link_cells();
  }
  // Neighbours even out each other's combs, but not those of a start that lies on a few nodes.
  const bool is_alone = needs_.foreseen && needs_.foreseen->peak(node) > 3 * needs_.foreseen->summit();
  exits.lost = spread_lattice(grid_, law.places, law.weights, is_alone ? 20 : 5,
                              std::bind_front(&RowBuilder::confine, this), sums_, *effort_);
  return exits;
}

RowBuilder::Exits RowBuilder::plane_row(size_t node, double rate, JumpChain& chain) {
  const std::optional<PlaneTarget>& shares = ground_.shares;
  is_sharp_ = false;
  if (!needs_.start.empty() && needs_.start[node] == 0 && shares->buries(node)) {
    sums_.add(node, 1);
    meets_target_ = true;
    return {shares->take(node, sums_, inf, chain, *effort_)};
  }
  const std::optional<Occupancy>& foreseen = needs_.foreseen;
  const double level = needs_.has_kink() ? needs_.levels[node]
                       : foreseen        ? level_for(foreseen->peak(node) / foreseen->summit(), coarsest_built)
                                         : 0;
  const size_t entries = chain.entries.size();
  Exits exits = spread_by_level(level, node, rate, 1, chain);
  if (!shares) return exits;
  if (batch_ > 1 || shares->serves(node, sums_)) {
    exits.arrive += shares->take(node, sums_, slight_entry(node), chain, *effort_);
    return exits;
  }
  chain.entries.resize(entries);
  sums_.clear();
  is_sharp_ = true;
  return spread_by_level(sharp_level, node, rate, 1, chain);
}

void RowBuilder::update_from(const EdgePoint& point, double rate, const Take& take) {
  const auto number = static_cast<size_t>(1e3 * (1 + point.offsets[0] + pi * point.offsets[1]));
  Draws& atoms = atoms_at(needs_.levels[point.node], point.node, number);
  const View weights = land(atoms, point.state, point.state, std::nullopt, rate, 0);
  Vector arrivals(std::max<size_t>(1, needs_.labels));
  add_arrivals(weights, 1, arrivals);
  to_positions();
  effort_->spend((*plane_)({landings_, weights, fates_}, point.node, sums_));
  take(sums_, {arrivals});
}

void RowBuilder::update_from(size_t node, double rate, const Take& take) {
  links_.reset();
  JumpChain alone;
  alone.finish_node(plane_row(node, rate, alone).arrive);
  take(sums_, {alone.arrivals(Vector{1}, needs_.labels), !is_sharp_});
}

Vector RowBuilder::carry(std::span<const size_t> nodes, View masses, double summit, double rate) {
  JumpChain unused;
  for (const size_t node : nodes)
    spread_by_level(level_for(std::abs(masses[node]) / summit, coarsest_carried), node, rate, masses[node], unused);
  Vector carried(masses.size());
  sums_.drain([&](size_t node, double mass) { carried[node] = mass; });
  return carried;
}

}  // namespace sgdcast
