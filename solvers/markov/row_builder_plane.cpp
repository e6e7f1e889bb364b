// The part of ChainBuilder that serves continuous laws in a plane.
#include <utility>

#include "markov/batch.hpp"
#include "markov/chain_builder.hpp"
#include "markov/lattice_spread.hpp"

namespace sgdcast {
namespace {

// Each level serves nodes with a sixteenth of the mass, which makes the least error for the work. A matrix may serve so
// many updates that its slightest nodes decide how fast wells fill.
constexpr int coarsest_built = 2;
constexpr int coarsest_carried = 3;
constexpr int sharp_level = -2;     // Next to a target.
constexpr double idle_mass = 1e-4;  // In units of `rarest`: it waits to be carried.

// For a node with this share of the mass at the summit. Level 0 is for a quarter of it.
double level_for(double share, double coarsest) {
  return std::clamp(-std::log(fewer_draws * share) / std::log(square(fewer_draws)), 0.0, coarsest);
}

}  // namespace

// A sudden change of quadrature from one node to the next would be an edge in the mass that each of them carries.
ChainBuilder::Exits ChainBuilder::spread_by_level(double level, size_t node, double rate, double mass, Row& row,
                                                  JumpChain& chain) {
  const double finer = std::floor(level);
  const double share = square(level - finer) * (3 - 2 * (level - finer));
  Exits exits = spread_node(atoms_at(static_cast<int>(finer)), node, rate, 1 - share, mass, row, chain);
  if (share > 0) exits += spread_node(atoms_at(static_cast<int>(finer) + 1), node, rate, share, mass, row, chain);
  return exits;
}

double ChainBuilder::slight_jump(size_t node) const {
  return needs_.rarest * std::min(1.0, slight_flow / (needs_.foreseen ? needs_.foreseen->peak(node) : 1));
}

void ChainBuilder::link_cells(Row& row) const {
  const size_t count = fates_.size();
  for (size_t q = 0; q < count; ++q) {
    if (fates_[q] != stays) continue;
    const auto below = [&](size_t axis) {
      return static_cast<size_t>(std::clamp(landings_[axis * count + q], 0.0, grid_.axes[axis].cells - 2.0));
    };
    for (const size_t line : {below(0), below(0) + 1})
      add_to(row.links->open(line * grid_.axes[1].cells + below(1)), Quad{1, 1, 0, 0});
  }
}

std::optional<ChainBuilder::Exits> ChainBuilder::spread_batch(Draws& atoms, View source, size_t node, double rate,
                                                              double share, Row& row, JumpChain& chain) {
  if (!plane_ || batch_ == 1 || is_enumerated(atoms.weights.size(), batch_)) return std::nullopt;
  const View weights = atoms.at(rate, source, landings_);
  effort_.spend(atoms.weights.size() * atoms.cost + 24 * weights.size());
  if (!all_finite(landings_)) return std::nullopt;
  const double fineness = grid_.fineness();
  // The lattice thins with the draws.
  const double per_deviation = 1 + fineness / 40 * std::sqrt(1.0 * atoms.weights.size() / atoms_.weights.size());
  BatchLaw law = batch_law(landings_, weights,
                           {batch_, Vector(2, inf), per_deviation, 4 * fineness, inf, slight_jump(node)}, effort_);
  const Vector state = state_at(node);
  for (size_t axis = 0; axis < 2; ++axis) {
    for (double& x : law.places[axis]) x += state[axis];
  }
  scale(law.weights, share);
  if (needs_.power > 0 || target_) landings_ = product_points(law.places);
  if (needs_.power > 0) add_spill(state, law.weights, 1, spill_, node);
  Exits exits;
  if (target_) {
    fates_.resize(law.weights.size());
    target_(landings_, fates_);
    exits = sort_fates(law.weights, row, chain);
    for (size_t q = 0; q < fates_.size(); ++q) law.weights[q] = fates_[q] == stays ? law.weights[q] : 0;
  }
  if (row.links != nullptr && !row.meets_target) {
    to_positions();
    link_cells(row);
  }
  exits.lost =
      spread_lattice(grid_, law.places, law.weights, std::bind_front(&ChainBuilder::confine, this), row.sums, effort_);
  return exits;
}

ChainBuilder::Exits ChainBuilder::plane_row(size_t node, double rate, Row& row, JumpChain& chain) {
  const std::optional<Occupancy>& foreseen = needs_.foreseen;
  const double level = foreseen ? level_for(foreseen->peak(node) / foreseen->summit(), coarsest_built) : 0;
  const size_t entries = chain.entries.size();
  Exits exits = spread_by_level(level, node, rate, 1, row, chain);
  if (!shares_) return exits;
  if (batch_ > 1 || shares_->serves(node, row.sums)) {
    exits.arrive += shares_->take(row.sums, chain);
    return exits;
  }
  chain.entries.resize(entries);
  row.sums.drain_blocks([](size_t /*first*/, View /*sums*/) {});
  row.is_sharp = true;
  exits = spread_by_level(sharp_level, node, rate, 1, row, chain);
  row.is_sharp = false;
  return exits;
}

void ChainBuilder::carry(double rate, Span masses) {
  spill_ = Matrix(needs_.power > 0 ? 3 * grid_.dimension() : 0, masses.size());
  Row row{RowSums(masses.size())};
  JumpChain unused;
  const double total = sum_abs(masses);
  const double summit = needs_.foreseen ? total * needs_.foreseen->summit() : max_abs(masses);
  for (size_t node = 0; node < masses.size(); ++node) {
    const double size = std::abs(masses[node]);
    if (size <= idle_mass * needs_.rarest * total) continue;
    spread_by_level(level_for(size / summit, coarsest_carried), node, rate, std::exchange(masses[node], 0), row,
                    unused);
  }
  row.sums.drain([&](size_t node, double mass) { masses[node] += mass; });
}

}  // namespace sgdcast
