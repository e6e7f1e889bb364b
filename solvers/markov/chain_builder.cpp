#include "markov/chain_builder.hpp"

#include "markov/spread.hpp"

namespace sgdcast {
namespace {

constexpr size_t largest_chain = 60'000'000;  // Entries: 720 MB.
constexpr size_t largest_cloud = 300'000;
constexpr double most_draws = 4e5;
constexpr double farthest = 1e300;
constexpr double lattice_density = 1.7;  // Points to a cell. Any fewer would leave ripples.
// The fates of a landing. Any other value means that it has arrived.
constexpr double stays = 0;
constexpr double absorbed = -inf;

JumpChain without_dead_ends(JumpChain chain, const JumpChain& links) {
  std::vector<char> reaches(chain.size());
  for (bool grew = true, upward = true; grew; upward = !upward) {
    grew = false;
    for (size_t k = 0; k < chain.size(); ++k) {
      const size_t i = upward ? k : chain.size() - 1 - k;
      if (reaches[i] != 0) continue;
      const auto first = links.targets.begin();
      if (chain.arrive[i] > 0 || std::any_of(first + links.starts[i], first + links.starts[i + 1],
                                             [&](size_t j) { return reaches[j] != 0; })) {
        reaches[i] = 1;
        grew = true;
      }
    }
  }
  if (std::ranges::count(reaches, 0) == 0) return chain;
  JumpChain pruned;
  for (size_t i = 0; i < chain.size(); ++i) {
    for (size_t k = chain.starts[i]; reaches[i] != 0 && k < chain.starts[i + 1]; ++k)
      pruned.add(chain.targets[k], chain.rates[k]);
    pruned.finish_node(chain.arrive[i], reaches[i] != 0 ? chain.lost[i] : 1);
  }
  return pruned;
}

Draws atoms_for(const UpdateChain& chain, const Grid& grid) {
  const double cells = grid.fineness();
  const double count = grid.dimension() == 1 ? std::clamp(cells * cells / 3, 400.0, most_draws)
                                             : (grid.dimension() == 2 ? 40 : 30) * cells;
  return chain.draws(count, ceil_size(2 * cells));
}

}  // namespace

ChainBuilder::ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort)
    : grid_(grid),
      target_(target),
      effort_(effort),
      width_(grid.dimension() == 1 && !chain.is_discrete() && !target ? 6 : 4),
      atoms_(atoms_for(chain, grid)) {
  for (size_t axis = 0; axis < grid.dimension(); ++axis)
    edges_[axis] = {grid.axes[axis].edge(0), grid.axes[axis].edge(1)};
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

View ChainBuilder::land(View state, const Cloud* table, double rate) {
  const View weights = table != nullptr ? table->weights : atoms_.weights;
  const size_t count = weights.size();
  effort_.spend(count * ((table != nullptr ? 0 : atoms_.cost) + 12 * state.size() + std::pow(width_, state.size())) +
                400);
  landings_.resize(state.size() * count);
  table != nullptr ? void(landings_ = table->points.values) : atoms_.fill(rate, state, landings_);
  const double factor = table != nullptr ? rate : 1;
  for (size_t axis = 0; axis < state.size(); ++axis) {
    for (size_t q = 0; q < count; ++q) landings_[axis * count + q] = state[axis] + factor * landings_[axis * count + q];
    if (!grid_.axes[axis].is_periodic()) continue;
    for (size_t q = 0; q < count; ++q) confine(axis, landings_[axis * count + q]);
  }
  fates_.assign(count, stays);
  if (target_) target_(landings_, fates_);
  for (size_t axis = 0; axis < state.size(); ++axis) {
    const auto [low, high] = edges_[axis];
    for (size_t q = 0; q < count; ++q) {
      double& x = landings_[axis * count + q];
      if (!(x >= low && x <= high) && fates_[q] == stays && !confine(axis, x)) fates_[q] = absorbed;
    }
  }
  return weights;
}

JumpChain ChainBuilder::build(double rate, bool prunes) {
  const size_t d = grid_.dimension();
  const size_t size = grid_.size();
  const Vector points = grid_.points();
  JumpChain chain;
  JumpChain links;
  RowSums row(size);
  RowSums linked(prunes ? size : 0);
  Vector state(d);
  for (size_t node = 0; node < size; ++node) {
    for (size_t axis = 0; axis < d; ++axis) state[axis] = points[axis * size + node];
    const View weights = land(state, tables_.empty() ? nullptr : &tables_[node], rate);
    double arrive = 0;
    double lost = 0;
    for (size_t q = 0; q < weights.size(); ++q) {
      if (fates_[q] != stays) (fates_[q] == absorbed ? lost : arrive) += weights[q];
    }
    for (size_t axis = 0; axis < d; ++axis)
      grid_.axes[axis].to_positions(Span(landings_).subspan(axis * weights.size(), weights.size()));
    effort_.spend(spread_points(grid_, width_, {landings_, weights, fates_}, row, prunes ? &linked : nullptr));
    row.drain([&](size_t to, double weight) {
      if (to != node) chain.add(to, weight);
    });
    chain.finish_node(arrive, lost);
    linked.drain([&](size_t to, double) { links.targets.push_back(static_cast<std::uint32_t>(to)); });
    links.starts.push_back(links.targets.size());
    if (chain.rates.size() > largest_chain) throw OutOfEffort();
  }
  return prunes ? without_dead_ends(std::move(chain), links) : chain;
}

void ChainBuilder::compress(double highest_rate) {
  const size_t d = grid_.dimension();
  const size_t count = atoms_.weights.size();
  if (count <= 4 * std::pow(width_, d) || highest_rate == 0) return;
  const Vector points = grid_.points();
  std::vector<Cloud> tables(grid_.size());
  Vector state(d);
  size_t held = 0;
  for (size_t node = 0; node < tables.size(); ++node) {
    for (size_t axis = 0; axis < d; ++axis) state[axis] = points[axis * tables.size() + node];
    effort_.spend(count * (atoms_.cost + 40 * d + 3 * std::pow(width_, d)));
    Matrix directions(d, count);
    atoms_.fill(1, state, directions.values);
    if (!all_finite(directions.values)) return;
    Grid lattice;
    for (size_t axis = 0; axis < d; ++axis) {
      const auto [low, high] = std::ranges::minmax(directions.row(axis));
      const double step = std::max(grid_.axes[axis].width(state[axis]) / highest_rate / lattice_density,
                                   (high - low) / grid_.axes[axis].cells);
      // Zero is a node of every lattice, so that the weights change smoothly from one state to the next.
      const double first = std::floor(low / step) - width_ / 2.0;
      const size_t cells = ceil_size(high / step - first) + width_ / 2 + 1;
      lattice.axes.push_back({(first - 0.5) * step, (first - 0.5 + cells) * step, cells});
    }
    const Vector weights = deposit(lattice, {transpose(directions), atoms_.weights}, width_);
    const Vector places = lattice.points();
    Cloud& table = tables[node];
    for (size_t k = 0; k < places.size(); ++k) {
      if (std::abs(weights[k % weights.size()]) < 1e-15) continue;
      table.points.values.push_back(places[k]);
      if (k < weights.size()) table.weights.push_back(weights[k]);
    }
    scale(table.weights, 1 / sum(table.weights));
    held += table.weights.size();
    if (held > largest_chain / 4) throw OutOfEffort();
  }
  tables_ = std::move(tables);
}

bool ChainBuilder::can_advance(const Cloud& cloud) const {
  return cloud.weights.size() == 1 ||
         cloud.weights.size() * atoms_.weights.size() <= std::min(largest_cloud, 100 * grid_.size());
}

double ChainBuilder::advance(Cloud& cloud, double rate) {
  const size_t d = grid_.dimension();
  Cloud next{Matrix(0, d)};
  double arrived = 0;
  for (size_t k = 0; k < cloud.weights.size(); ++k) {
    const View weights = land(cloud.points.row(k), nullptr, rate);
    for (size_t q = 0; q < weights.size(); ++q) {
      if (fates_[q] != stays && fates_[q] != absorbed) arrived += cloud.weights[k] * weights[q];
      if (fates_[q] != stays) continue;
      for (size_t axis = 0; axis < d; ++axis) next.points.values.push_back(landings_[axis * weights.size() + q]);
      ++next.points.rows;
      next.weights.push_back(cloud.weights[k] * weights[q]);
    }
  }
  cloud = std::move(next);
  return arrived;
}

}  // namespace sgdcast
