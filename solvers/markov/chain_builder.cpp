#include "markov/chain_builder.hpp"

#include <utility>

#include "grid/sampling.hpp"
#include "grid/targets.hpp"
#include "markov/batch.hpp"
#include "markov/spread.hpp"

namespace sgdcast {
namespace {

constexpr size_t largest_chain = 60'000'000;  // Entries: 720 MB.
constexpr size_t largest_cloud = 300'000;
constexpr double most_draws = 4e5;
constexpr double farthest = 1e300;
constexpr double lattice_density = 1.7;  // Points to a cell. Any fewer would leave ripples.

Draws atoms_for(const UpdateChain& chain, const Grid& grid, const ChainNeeds& needs, double level) {
  const double cells = grid.fineness();
  if (needs.is_plane) {
    constexpr double fewest = 64;
    const double count = std::max(fewest, needs.draws / std::pow(fewer_draws, level));
    return chain.bulk_draws(count, ceil_size(4 * cells), needs.rarest);
  }
  const double count = grid.dimension() == 1 ? std::clamp(cells * cells / 3, 400.0, most_draws)
                                             : (grid.dimension() == 2 ? 40 : 30) * cells;
  const double more = std::pow(fewer_draws, -level);
  return chain.draws(more * count, ceil_size(more * 2 * cells));
}

// (axis, draw) jumps as fewer ones at multiples of `steps`, with the same moments below `stencil_width`. Zero is a
// node of every such lattice, so that the weights change smoothly with the jumps. The points are again (axis, draw).
Cloud on_lattice(const Matrix& jumps, const Vector& weights, View steps, size_t stencil_width) {
  Grid lattice;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const auto [low, high] = std::ranges::minmax(jumps.row(axis));
    const double first = std::floor(low / steps[axis]) - stencil_width / 2.0;
    const size_t cells = ceil_size(high / steps[axis] - first) + stencil_width / 2 + 1;
    lattice.axes.push_back({(first - 0.5) * steps[axis], (first - 0.5 + cells) * steps[axis], cells});
  }
  const Vector shares = deposit(lattice, {transpose(jumps), weights}, stencil_width);
  const Vector places = lattice.points();
  Cloud table;
  for (size_t k = 0; k < places.size(); ++k) {
    if (std::abs(shares[k % shares.size()]) < 1e-15) continue;
    table.points.values.push_back(places[k]);
    if (k < shares.size()) table.weights.push_back(shares[k]);
  }
  scale(table.weights, 1 / sum(table.weights));
  return table;
}

// From a single point no neighbours even out the gaps between the draws, so they are doubled twice if there is room.
std::optional<Draws> first_atoms(const UpdateChain& chain, const Grid& grid, const ChainNeeds& needs, double size) {
  constexpr double room = 1e6;
  std::optional<Draws> atoms;
  double growth = fewer_draws;  // A doubling also refines the other variables, by as much as the last one did.
  for (const double level : {-0.5, -1.0}) {
    if (growth * size > room) break;
    atoms = atoms_for(chain, grid, needs, level);
    growth = atoms->weights.size() / std::exchange(size, atoms->weights.size());
  }
  return atoms;
}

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

ChainBuilder::ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort,
                           const ChainNeeds& needs)
    : chain_(chain),
      grid_(grid),
      target_(target),
      effort_(effort),
      width_(needs.is_plane                                             ? PlaneSpread::width
             : grid.dimension() == 1 && !chain.is_discrete() && !target ? 6
                                                                        : 4),
      batch_(chain.batch()),
      is_discrete_(chain.is_discrete()),
      needs_(needs),
      points_(grid.points()),
      atoms_(atoms_for(chain, grid, needs, 0)),
      cloud_spill_(3 * grid.dimension(), 1) {
  if (needs.is_plane) plane_.emplace(grid);
  aim();
  for (size_t axis = 0; axis < grid.dimension(); ++axis)
    edges_[axis] = {grid.axes[axis].edge(0), grid.axes[axis].edge(1)};
  // Where the update jumps with the state, as under an L1 penalty, a cell takes each side's jumps in its share.
  const std::unique_ptr<DriftDiffusion> guide = chain.approximation();
  if (const Enclosure all = guide->enclose(grid.box(), 0, 0); all.is_sampled || all.is_plain) return;
  Matrix drift(grid.dimension(), grid.size());
  Matrix diffusion(grid.dimension() * grid.dimension(), grid.size());
  guide->coefficients(0, points_, drift.values, diffusion.values);
  Interfaces interfaces(*guide, grid);
  interfaces.average(0, drift, diffusion);
  for (const Interfaces::Split& split : interfaces.splits()) splits_.emplace(split.node, split);
}

void ChainBuilder::aim() {
  shares_.reset();
  if (target_ && grid_.dimension() == 1) line_.emplace(target_, grid_.axes[0]);
}

bool ChainBuilder::confine(size_t axis, double& x) const {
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

Draws& ChainBuilder::atoms_at(int level) {
  if (level == 0) return atoms_;
  if (!other_atoms_.contains(level)) other_atoms_[level] = atoms_for(chain_, grid_, needs_, level);
  return other_atoms_[level];
}

Vector ChainBuilder::state_at(size_t node) const {
  Vector state(grid_.dimension());
  for (size_t axis = 0; axis < state.size(); ++axis) state[axis] = points_[axis * grid_.size() + node];
  return state;
}

void ChainBuilder::add_spill(View state, View weights, double factor, Matrix& sums, size_t column) const {
  for (size_t axis = 0; axis < state.size(); ++axis) {
    const std::array<double, 3> parts = jump_moments(View(landings_).subspan(axis * weights.size(), weights.size()),
                                                     weights, state[axis], edges_[axis], needs_.power > 2);
    for (size_t k = 0; k < parts.size(); ++k) sums(3 * axis + k, column) += factor * parts[k];
  }
}

// A second long jump before the first has decayed counts as one of twice the length.
void ChainBuilder::report_spill(View masses, Frames& frames) const {
  const Vector sums = spill_.empty() ? cloud_spill_.values : multiply(spill_, masses);
  for (size_t k = 0; k < sums.size(); ++k) {
    if (k % 3 > 0 && sums[k - k % 3] > 0)
      frames.spill(k / 3, k % 3 - 1, std::ldexp(std::abs(sums[k]) / sums[k - k % 3], static_cast<int>(needs_.power)));
  }
}

View ChainBuilder::land(Draws& atoms, View state, View source, std::optional<size_t> node, double rate, double share) {
  const Cloud* table = node && !tables_.empty() && source.data() == state.data() ? &tables_[*node] : nullptr;
  if (table != nullptr) landings_ = table->points.values;
  View weights = table != nullptr ? table->weights : atoms.at(rate, source, landings_);
  size_t count = weights.size();
  effort_.spend((table != nullptr ? 0 : atoms.weights.size() * atoms.cost) +
                count * (12 * state.size() + (plane_ ? 0 : std::pow(width_, state.size()))) + 400);
  const bool is_lattice = batch_ > 1 && !is_enumerated(count, batch_);
  if (batch_ > 1) {
    Vector cells;
    for (size_t axis = 0; axis < state.size(); ++axis)
      cells.push_back(grid_.axes[axis].width(state[axis]) / lattice_density);
    const double fineness = state.size() == 1 ? grid_.fineness() : grid_.fineness() / 4;
    weights_.assign(weights.begin(), weights.end());
    average_batch(landings_, weights_,
                  {batch_, cells, std::max(2.0, target_ ? fineness / 16 : 0), 8 * fineness,
                   node && state.size() > 1 ? 1 + fineness / 10 : inf},
                  effort_);
    weights = weights_;
    count = weights.size();
  }
  const double factor = table != nullptr ? rate : 1;
  for (size_t axis = 0; axis < state.size(); ++axis) {
    for (size_t q = 0; q < count; ++q) landings_[axis * count + q] = state[axis] + factor * landings_[axis * count + q];
    if (!grid_.axes[axis].is_periodic()) continue;
    for (size_t q = 0; q < count; ++q) confine(axis, landings_[axis * count + q]);
  }
  fates_.assign(count, stays);
  if (target_) target_(landings_, fates_);
  if (line_ && (is_lattice || !is_discrete_) && line_->may_split(fates_)) {
    if (batch_ == 1) weights_.assign(weights.begin(), weights.end());
    effort_.spend(3000);
    line_->split(is_lattice ? 0 : ceil_size(grid_.fineness() / 4), landings_, weights_, fates_);
    weights = weights_;
    count = weights.size();
  }
  if (needs_.power > 0) add_spill(state, weights, share, node ? spill_ : cloud_spill_, node.value_or(0));
  for (size_t axis = 0; axis < state.size(); ++axis) {
    const auto [low, high] = edges_[axis];
    for (size_t q = 0; q < count; ++q) {
      double& x = landings_[axis * count + q];
      if (!(x >= low && x <= high) && fates_[q] == stays && !confine(axis, x)) fates_[q] = absorbed;
    }
  }
  return weights;
}

ChainBuilder::Exits ChainBuilder::sort_fates(View weights, Row& row, JumpChain& chain) {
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
    row.meets_target = row.meets_target || weights[q] > 0;
    if (plane_ && !row.is_sharp && is_within(0, q) && is_within(1, q)) {
      fates_[q] = stays;
      continue;
    }
    exits.arrive += weights[q];
    chain.enter(fates_[q], weights[q]);
  }
  return exits;
}

void ChainBuilder::to_positions() {
  const size_t count = landings_.size() / grid_.dimension();
  for (size_t axis = 0; axis < grid_.dimension(); ++axis)
    grid_.axes[axis].to_positions(Span(landings_).subspan(axis * count, count));
}

// It is decided for the whole grid, since a change of stencil from one node to the next would leave a ripple.
bool ChainBuilder::has_short_jumps(double rate) {
  constexpr size_t samples = 9;
  constexpr double short_jump = 0.25;  // In cells, as the root of the mean square.
  const size_t d = grid_.dimension();
  size_t votes = 0;
  for (size_t k = 0; k < samples; ++k) {
    const auto node = static_cast<size_t>(scattered(k, 0) * grid_.size());
    const Vector state = state_at(node);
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

ChainBuilder::Exits ChainBuilder::spread_node(Draws& atoms, size_t node, double rate, double part, double mass,
                                              Row& row, JumpChain& chain) {
  const Vector state = state_at(node);
  Exits exits;
  const auto add = [&](View source, double share) {
    if (const auto own = spread_batch(atoms, source, node, rate, share, row, chain)) return exits += *own;
    View weights = land(atoms, state, source, node, rate, share);
    if (share * mass != 1) {
      shared_.assign(weights.begin(), weights.end());
      scale(shared_, share * mass);
      weights = shared_;
    }
    exits += sort_fates(weights, row, chain);
    to_positions();
    if (plane_ && row.links != nullptr && !row.meets_target) link_cells(row);
    if (row.is_short) effort_.spend(spread_short_jumps(grid_, node, landings_, weights, fates_, row.sums));
    const WeightedPoints points{landings_, weights, fates_};
    effort_.spend(plane_ ? (*plane_)(points, node, row.sums)
                         : spread_points(grid_, width_, points, row.sums, row.links));
  };
  const auto split = splits_.find(node);
  add(state, part * (split == splits_.end() ? 1 : 1 - split->second.share));
  if (split != splits_.end()) add(state_at(split->second.neighbour), part * split->second.share);
  return exits;
}

JumpChain ChainBuilder::build(double rate, bool prunes) {
  const size_t size = grid_.size();
  JumpChain chain{.idle = slight_flow * needs_.rarest};
  JumpChain links;
  spill_ = Matrix(needs_.power > 0 ? 3 * grid_.dimension() : 0, size);
  RowSums linked(prunes ? size : 0);
  Row row{RowSums(size), prunes ? &linked : nullptr, !target_ && !plane_ && has_short_jumps(rate)};
  if (plane_ && target_ && !shares_) shares_.emplace(grid_, target_, needs_.labels, effort_);
  Vector meets;
  for (size_t node = 0; node < size; ++node) {
    if (plane_) {
      const auto [arrive, lost] = plane_row(node, rate, row, chain);
      chain.finish_node(row.sums, slight_jump(node), arrive, lost);
    } else {
      const auto [arrive, lost] = spread_node(atoms_, node, rate, 1, 1, row, chain);
      row.sums.drain([&](size_t to, double weight) {
        if (to != node) chain.add(to, weight);
      });
      chain.finish_node(arrive, lost);
    }
    linked.drain([&](size_t to, double) {
      if (!row.meets_target) links.targets.push_back(static_cast<std::uint32_t>(to));
    });
    meets.push_back(std::exchange(row.meets_target, false) ? 1 : 0);
    links.starts.push_back(links.targets.size());
    if (chain.rates.size() + chain.packed.entries() > largest_chain) throw OutOfEffort();
  }
  if (!prunes) return chain;
  return without_dead_ends(std::move(chain), links, std::move(meets));
}

void ChainBuilder::compress(double highest_rate) {
  const size_t d = grid_.dimension();
  const size_t count = atoms_.weights.size();
  if (count <= 4 * std::pow(width_, d) || highest_rate == 0 || batch_ > 1 || needs_.is_plane) return;
  std::vector<Cloud> tables(grid_.size());
  size_t held = 0;
  for (size_t node = 0; node < tables.size(); ++node) {
    const Vector state = state_at(node);
    effort_.spend(count * (atoms_.cost + 40 * d + 3 * std::pow(width_, d)));
    Matrix directions(d, 0);
    const View weights = atoms_.at(1, state, directions.values);
    directions.columns = weights.size();
    if (!all_finite(directions.values)) return;
    Vector steps;
    for (size_t axis = 0; axis < d; ++axis) {
      const auto [low, high] = std::ranges::minmax(directions.row(axis));
      steps.push_back(std::max(grid_.axes[axis].width(state[axis]) / highest_rate / lattice_density,
                               (high - low) / grid_.axes[axis].cells));
    }
    tables[node] = on_lattice(directions, {weights.begin(), weights.end()}, steps, width_);
    held += tables[node].weights.size();
    if (held > largest_chain / 4) throw OutOfEffort();
  }
  tables_ = std::move(tables);
}

bool ChainBuilder::can_advance(const Cloud& cloud) const {
  if (plane_ && target_) return false;  // The target's shares are more exact than a count of draws.
  return cloud.weights.size() == 1 ||
         cloud.weights.size() * std::pow(atoms_.weights.size(), batch_) <= std::min(largest_cloud, 100 * grid_.size());
}

void ChainBuilder::advance(Cloud& cloud, double rate, Span arrived) {
  const size_t d = grid_.dimension();
  const bool refines = cloud.weights.size() == 1 && !is_discrete_ && !target_ && batch_ == 1;
  std::optional<Draws> finer = refines ? first_atoms(chain_, grid_, needs_, atoms_.weights.size()) : std::nullopt;
  Draws& atoms = finer ? *finer : atoms_;
  Cloud next{Matrix(0, d)};
  for (size_t k = 0; k < cloud.weights.size(); ++k) {
    const View weights = land(atoms, cloud.points.row(k), cloud.points.row(k), std::nullopt, rate, cloud.weights[k]);
    for (size_t q = 0; q < weights.size(); ++q) {
      if (fates_[q] != stays && fates_[q] != absorbed)
        arrived[target_index(fates_[q], arrived.size())] += cloud.weights[k] * weights[q];
      if (fates_[q] != stays) continue;
      for (size_t axis = 0; axis < d; ++axis) next.points.values.push_back(landings_[axis * weights.size() + q]);
      ++next.points.rows;
      next.weights.push_back(cloud.weights[k] * weights[q]);
    }
  }
  cloud = std::move(next);
}

}  // namespace sgdcast
