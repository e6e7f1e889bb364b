#include "markov/chain_builder.hpp"

#include <numeric>
#include <utility>

namespace sgdcast {
namespace {

constexpr size_t largest_chain = 60'000'000;  // Entries: 720 MB.
constexpr size_t largest_cloud = 300'000;

// (axis, draw) jumps as fewer ones at multiples of `steps`, with the same moments below `stencil_width`. Zero is a
// node of every such lattice, so that the weights change smoothly with the jumps. The points are again (axis, draw).
Cloud on_lattice(Matrix jumps, View weights, View steps, size_t stencil_width) {
  Grid lattice;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const auto [low, high] = std::ranges::minmax(jumps.row(axis));
    const double first = std::floor(low / steps[axis]) - stencil_width / 2.0;
    const size_t cells = ceil_size(high / steps[axis] - first) + stencil_width / 2 + 1;
    lattice.axes.push_back({(first - 0.5) * steps[axis], (first - 0.5 + cells) * steps[axis], cells});
    lattice.axes[axis].to_positions(jumps.row(axis));
  }
  RowSums sums(lattice.size());
  spread_points(lattice, stencil_width, {jumps.values, weights, Vector(weights.size())}, sums, nullptr);
  Vector shares(lattice.size());
  sums.drain([&](size_t node, double share) { shares[node] = share; });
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
std::optional<Draws> first_atoms(const RowGround& ground, double size) {
  constexpr double room = 1e6;
  std::optional<Draws> atoms;
  double growth = fewer_draws;  // A doubling also refines the other variables, by as much as the last one did.
  for (const double level : {-0.5, -1.0}) {
    if (growth * size > room) break;
    atoms = ground.draws(level);
    growth = atoms->weights.size() / std::exchange(size, atoms->weights.size());
  }
  return atoms;
}

size_t width_for(const UpdateChain& chain, const Grid& grid, const Condition& target, const ChainNeeds& needs) {
  if (needs.is_plane) return PlaneSpread::width;
  return grid.dimension() == 1 && !chain.is_discrete() && !target ? 6 : 4;
}

}  // namespace

ChainBuilder::ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort,
                           const ChainNeeds& needs)
    : target_(target),
      effort_(effort),
      ground_{.chain = chain,
              .grid = grid,
              .needs = needs,
              .width = width_for(chain, grid, target, needs),
              .points = grid.points(),
              .cloud_spill = Matrix(3 * grid.dimension(), 1)},
      team_(ground_, effort) {
  if (target) {
    ground_.target = [this](View points, Span inside) {
      const std::scoped_lock lock(target_mutex_);
      target_(points, inside);
    };
  }
  aim();
  if (grid.is_lattice) return;
  // Where the update jumps with the state, as under an L1 penalty, a cell takes each side's jumps in its share.
  const std::unique_ptr<DriftDiffusion> guide = chain.approximation();
  if (const Enclosure all = guide->enclose(grid.box(), 0, 0); all.is_sampled || all.is_plain) return;
  Matrix drift(grid.dimension(), grid.size());
  Matrix diffusion(grid.dimension() * grid.dimension(), grid.size());
  guide->coefficients(0, ground_.points, drift.values, diffusion.values);
  Interfaces interfaces(*guide, grid);
  interfaces.average(0, drift, diffusion);
  for (const Interfaces::Split& split : interfaces.splits()) ground_.splits.emplace(split.node, split);
}

void ChainBuilder::aim() {
  ground_.shares.reset();
  if (target_ && ground_.grid.dimension() == 1 && !ground_.grid.is_lattice)
    ground_.line.emplace(target_, ground_.grid.axes[0]);
}

// A second long jump before the first has decayed counts as one of twice the length.
void ChainBuilder::report_spill(View masses, Frames& frames) const {
  const Vector sums = ground_.spill.empty() ? ground_.cloud_spill.values : multiply(ground_.spill, masses);
  for (size_t k = 0; k < sums.size(); ++k) {
    if (k % 3 > 0 && sums[k - k % 3] > 0)
      frames.spill(k / 3, k % 3 - 1,
                   std::ldexp(std::abs(sums[k]) / sums[k - k % 3], static_cast<int>(ground_.needs.power)));
  }
}

void ChainBuilder::prepare_shares(double rate) {
  if (!ground_.shares) ground_.shares.emplace(ground_.grid, target_, ground_.needs.labels, effort_);
  if (!ground_.needs.has_kink()) return;
  const auto from_each = [&](auto sources, const NextUpdate::Take& take) {
    team_.for_each(sources.size(), [&](RowBuilder& builder, size_t k) {
      builder.update_from(sources[k], rate, std::bind_front(take, k));
    });
  };
  ground_.shares->allow_for_kink({from_each, from_each}, effort_);
}

void ChainBuilder::clear_spill() {
  ground_.spill = Matrix(ground_.needs.power > 0 ? 3 * ground_.grid.dimension() : 0, ground_.grid.size());
}

Rows ChainBuilder::rows_of(std::span<const size_t> nodes, double rate, bool prunes, size_t entries) {
  const size_t length = std::clamp<size_t>(nodes.size() / 256, 4, 1024);  // Of a part.
  std::vector<Rows> parts((nodes.size() + length - 1) / length);
  Rows all{{.idle = ground_.slight_flow()}};
  const auto fullness = [&] {
    return 1.0 * (entries + all.jumps.rates.size() + all.jumps.packed.entries()) / largest_chain;
  };
  team_.for_each(
      parts.size(),
      [&](RowBuilder& builder, size_t k) {
        for (const size_t node : nodes.subspan(k * length, std::min(length, nodes.size() - k * length)))
          builder.add_row(node, rate, prunes, parts[k]);
      },
      [&](size_t k) {
        Rows part = std::move(parts[k]);
        all.jumps.append_rows(std::move(part.jumps));
        all.links.append_rows(std::move(part.links));
        append(all.meets, part.meets);
        if (fullness() > 1) throw OutOfEffort();
      });
  effort_.fill(fullness());
  return all;
}

JumpChain ChainBuilder::build(double rate, bool prunes) {
  const bool is_plane = ground_.needs.is_plane;
  clear_spill();
  ground_.is_short = !target_ && !is_plane && !ground_.grid.is_lattice && team_.lead().has_short_jumps(rate);
  if (is_plane && target_) prepare_shares(rate);
  std::vector<size_t> nodes(ground_.grid.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  Rows all = rows_of(nodes, rate, prunes);
  all.jumps.packed.share_with(team_.crew());
  return prunes ? without_dead_ends(std::move(all.jumps), all.links, std::move(all.meets)) : std::move(all.jumps);
}

JumpChain ChainBuilder::build_for_steps(double rate) {
  if (!ground_.needs.is_plane || target_) return build(rate);
  clear_spill();
  const Vector none(ground_.grid.size());
  JumpChain empty{
      .packed = PackedRows(none.size()), .idle = ground_.slight_flow(), .arrive = none, .lost = none, .outflow = none};
  empty.packed.share_with(team_.crew());
  empty.grow = [this, rate, is_built = std::vector<bool>(none.size())](JumpChain& chain, View masses) mutable {
    const double least = chain.idle * sum_abs(masses);
    std::vector<size_t> nodes;
    for (size_t node = 0; node < masses.size(); ++node) {
      if (is_built[node] || std::abs(masses[node]) < least) continue;
      is_built[node] = true;
      nodes.push_back(node);
    }
    if (nodes.empty()) return;
    JumpChain more = rows_of(nodes, rate, false, chain.packed.entries()).jumps;
    chain.packed.fill_rows(nodes, std::move(more.packed));
    for (size_t k = 0; k < nodes.size(); ++k) {
      chain.lost[nodes[k]] = more.lost[k];
      chain.outflow[nodes[k]] = more.outflow[k];
    }
  };
  return empty;
}

// The nodes are dealt into a fixed number of hands, so that the sums are taken in one order.
void ChainBuilder::carry(double rate, Span masses) {
  constexpr size_t hands = 25;
  constexpr double idle_mass = 1e-4;  // In units of `rarest`: it waits.
  const ChainNeeds& needs = ground_.needs;
  clear_spill();
  const Vector before(masses.begin(), masses.end());
  const double total = sum_abs(masses);
  const double summit = needs.foreseen ? total * needs.foreseen->summit() : max_abs(masses);
  std::array<std::vector<size_t>, hands> dealt;
  for (size_t node = 0, count = 0; node < masses.size(); ++node) {
    if (std::abs(masses[node]) <= idle_mass * needs.rarest * total) continue;
    dealt.at(count++ % hands).push_back(node);
    masses[node] = 0;
  }
  std::array<Vector, hands> carried;
  team_.for_each(
      hands, [&](RowBuilder& builder, size_t k) { carried.at(k) = builder.carry(dealt.at(k), before, summit, rate); },
      [&](size_t k) { add_scaled(masses, 1, std::exchange(carried.at(k), {})); });
}

void ChainBuilder::compress(double highest_rate) {
  const size_t d = ground_.grid.dimension();
  Draws& atoms = team_.lead().atoms();
  const size_t count = atoms.weights.size();
  // A lattice leaves a ripple of its own, so on a line it is used only where it saves much, and may be long.
  const double points_to_cell = d == 1 ? 8 : 1;
  if (count <= (d == 1 ? points_to_cell * ground_.grid.size() : 4 * std::pow(ground_.width, d)) || highest_rate == 0 ||
      ground_.chain.batch() > 1 || ground_.needs.is_plane || ground_.grid.is_lattice)
    return;
  std::vector<Cloud> tables(ground_.grid.size());
  size_t held = 0;
  for (size_t node = 0; node < tables.size(); ++node) {
    const Vector state = ground_.state_at(node);
    effort_.spend(count * (atoms.cost + 12 * d + std::pow(ground_.width, d)));
    Matrix directions(d, 0);
    const View weights = atoms.at(1, state, directions.values);
    directions.columns = weights.size();
    if (!all_finite(directions.values)) return;
    Vector steps;
    for (size_t axis = 0; axis < d; ++axis) {
      const auto [low, high] = std::ranges::minmax(directions.row(axis));
      steps.push_back(std::max(
          ground_.grid.axes[axis].width(state[axis]) / highest_rate / (lattice_density * ground_.needs.thickening),
          (high - low) / (points_to_cell * ground_.grid.axes[axis].cells)));
    }
    tables[node] = on_lattice(std::move(directions), weights, steps, ground_.width);
    held += tables[node].weights.size();
    if (held > largest_chain / 4) throw OutOfEffort();
  }
  ground_.tables = std::move(tables);
}

bool ChainBuilder::can_advance(const Cloud& cloud) const {
  // A target's shares are more exact than a count of draws, and a batch's lattice would ripple among the cells.
  if (ground_.needs.is_plane && (target_ || ground_.chain.batch() > 1)) return false;
  return cloud.weights.size() == 1 || cloud.weights.size() * std::pow(team_.draws(), ground_.chain.batch()) <=
                                          std::min(largest_cloud, 100 * ground_.grid.size());
}

void ChainBuilder::advance(Cloud& cloud, double rate, Span arrived) {
  RowBuilder& builder = team_.lead();
  const UpdateChain& chain = ground_.chain;
  const bool refines = cloud.weights.size() == 1 && !chain.is_discrete() && !target_ && chain.batch() == 1;
  std::optional<Draws> finer = refines ? first_atoms(ground_, builder.draws()) : std::nullopt;
  Cloud next{Matrix(0, chain.dimension())};
  for (size_t k = 0; k < cloud.weights.size(); ++k)
    builder.advance(finer ? *finer : builder.atoms(), cloud.points.row(k), cloud.weights[k], rate, next, arrived);
  cloud = std::move(next);
}

}  // namespace sgdcast
