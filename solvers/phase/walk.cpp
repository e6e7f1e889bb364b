#include "phase/walk.hpp"

#include "markov/batch.hpp"
#include "markov/spread.hpp"

namespace sgdcast {
namespace {

constexpr size_t order = 6;
constexpr double lattice_density = 1.7;  // Points to a cell. Any fewer would leave ripples.
constexpr double negligible = 1e-15;
constexpr size_t largest_chain = 25'000'000;  // Entries: 300 MB.

}  // namespace

PhaseWalk::PhaseWalk(HeavyBall ball, const BallHistory& history, const DensityProblem& problem, const Condition& target,
                     const Grid& grid, Effort& effort)
    : ball_(ball),
      history_(history),
      problem_(problem),
      target_(target),
      now_(target),
      edges_(now_, grid.axes[0]),
      grid_(grid),
      effort_(effort),
      weights_(grid.axes[0].nodes()),
      steps_(grid.axes[1].nodes()),
      draws_(ball.chain->draws(std::clamp(square(grid.fineness()) / 3, 400.0, 1e5), ceil_size(2 * grid.fineness()))),
      kicker_(*ball.chain, [this](double rate) { return kick_chain(rate, false); }, grid, effort) {}

double PhaseWalk::holds_until(double update) const {
  return std::min(history_.rates.holds_until(update), history_.momenta.holds_until(update));
}

void PhaseWalk::aim(double update) {
  now_ = target_.motion->at(update);
  edges_ = {now_, grid_.axes[0]};
  kicker_.forget();
}

// Many draws are replaced by a lattice with the same low moments.
void PhaseWalk::draw_kicks(Draws& draws, double weight, double rate, double cell, double most) {
  const View chances = draws.at(rate, {&weight, 1}, kicks_);
  chances_.assign(chances.begin(), chances.end());
  effort_.spend(draws.weights.size() * draws.cost + 30 * kicks_.size());
  if (!all_finite(kicks_))
    throw OptionError(Option::model,
                      "the update is not a number at some states; give `bounds` within which it is defined");
  cell /= lattice_density;
  const double fineness = grid_.fineness();
  const size_t batch = ball_.chain->batch();
  if (batch > 1) average_batch(kicks_, chances_, {batch, {&cell, 1}, std::max(2.0, fineness / 16), most, inf}, effort_);
  const bool is_lattice = batch > 1 && !is_enumerated(chances.size(), batch);
  fewest_in_order_ = is_lattice || kicks_.size() > most ? 0
                     : ball_.chain->is_discrete()       ? kicks_.size() + 1
                                                        : ceil_size(fineness / 4);
  if (kicks_.size() <= most) return;
  const auto [low, high] = std::ranges::minmax(kicks_);
  const double mean = dot(kicks_, chances_);
  double variance = 0;
  for (size_t q = 0; q < kicks_.size(); ++q) variance += chances_[q] * square(kicks_[q] - mean);
  const double step =
      std::max({std::min(cell, std::sqrt(std::abs(variance) * 12 / fineness)), (high - low) / most, 1e-9 * cell});
  const double first = std::floor((low - mean) / step) - order / 2.0;
  const size_t count = ceil_size((high - mean) / step - first) + order / 2 + 1;
  const Grid lattice{{{-0.5, count - 0.5, count}}};
  for (double& kick : kicks_) kick = (kick - mean) / step - first;
  RowSums sums(count);
  spread_points(lattice, order, {kicks_, chances_, Vector(kicks_.size())}, sums, nullptr);
  kicks_.clear();
  chances_.clear();
  sums.drain([&](size_t k, double chance) {
    kicks_.push_back(mean + (first + k) * step);
    chances_.push_back(chance);
  });
}

void PhaseWalk::land(double from) {
  landings_ = kicks_;
  shares_ = chances_;
  for (double& x : landings_) x += from;
  labels_.assign(kicks_.size(), 0);
  if (!now_) return;
  const auto [low, high] = std::ranges::minmax(landings_);
  if (now_.enclose && now_.enclose({{low, high}}).high == 0) return;
  now_(landings_, labels_);
  edges_.split(fewest_in_order_, landings_, shares_, labels_);
}

void PhaseWalk::step_cloud(double update, Span arrived) {
  const double start = problem_.start[0];
  // No later kick smooths the picture of this one, so it is drawn far more finely.
  const double most = 16 * grid_.fineness();
  Draws fine = ball_.chain->draws(1e5, ceil_size(most));
  draw_kicks(fine, start, ball_.chain->rate(update), std::min(grid_.axes[0].width(start), grid_.axes[1].width(0)) / 4,
             2 * most);
  land(start);
  cloud_ = Cloud{Matrix(0, 2)};
  for (size_t q = 0; q < labels_.size(); ++q) {
    if (labels_[q] != 0) {
      arrived[target_index(labels_[q], arrived.size())] += shares_[q];
      continue;
    }
    const Vector point{landings_[q], landings_[q] - start};
    for (size_t i = 0; i < 2; ++i)
      cloud_->points.values.push_back(std::clamp(point[i], grid_.axes[i].edge(0), grid_.axes[i].edge(1)));
    ++cloud_->points.rows;
    cloud_->weights.push_back(shares_[q]);
  }
}

Vector PhaseWalk::masses() const {
  if (cloud_) return deposit(grid_, *cloud_, order);
  const Vector along = gaussian_masses(Grid{{grid_.axes[0]}}, problem_.start, problem_.covariance, order);
  Vector masses(grid_.size());
  for (size_t i = 0; i < along.size(); ++i) masses[i * steps_.size() + steps_.size() / 2] = along[i];
  return masses;
}

JumpChain PhaseWalk::kick_chain(double rate, bool links) {
  const size_t count = steps_.size();
  const Grid line{{grid_.axes[1]}};
  JumpChain chain;
  RowSums row(count);
  RowSums linked(count);
  for (size_t i = 0; i < weights_.size(); ++i) {
    draw_kicks(draws_, weights_[i], rate, grid_.axes[1].width(0), 5 * grid_.fineness());
    effort_.spend(count * (40.0 * kicks_.size() + 400));
    for (size_t j = 0; j < count; ++j) {
      land(weights_[i] + steps_[j]);
      double arrive = 0;
      for (size_t q = 0; q < landings_.size(); ++q) {
        landings_[q] = std::clamp(landings_[q] - weights_[i], steps_.front(), steps_.back());
        if (labels_[q] == 0) continue;
        arrive += shares_[q];
        chain.enter(labels_[q], shares_[q]);
      }
      line.axes[0].to_positions(landings_);
      spread_points(line, links ? 4 : order, {landings_, shares_, labels_}, row, links ? &linked : nullptr);
      (links ? linked : row).drain([&](size_t to, double weight) {
        if (to != j && std::abs(weight) > negligible) chain.add(i * count + to, weight);
      });
      if (links) row.drain([](size_t, double) {});
      chain.finish_node(arrive);
    }
  }
  return chain;
}

std::vector<Stencil> PhaseWalk::dampings(double momentum, size_t width) const {
  std::vector<Stencil> stencils(steps_.size());
  for (size_t j = 0; j < stencils.size(); ++j)
    stencils[j] = stencil(grid_.axes[1], grid_.axes[1].position(momentum * steps_[j]), width, Edges::clamp);
  return stencils;
}

Stencil PhaseWalk::move(size_t node, size_t width) const {
  const Axis& axis = grid_.axes[0];
  const double position = axis.position(weights_[node / steps_.size()] + steps_[node % steps_.size()]);
  // An edge absorbs at its last node, which short steps would never pass.
  if ((position < 0 && axis.walls[0] == Wall::absorbing) ||
      (position > axis.cells - 1 && axis.walls[1] == Wall::absorbing))
    return {};
  return stencil(axis, position, width, Edges::clamp);
}

void PhaseWalk::step(double update, double last, Span masses, Span arrived) {
  const size_t count = steps_.size();
  effort_.spend(60.0 * masses.size());
  for (size_t node = moves_.size(); node < masses.size(); ++node) moves_.push_back(move(node, order));
  const std::vector<Stencil> damped = dampings(ball_.momentum.at(update), order);
  spare_.assign(masses.size(), 0);
  for (size_t first = 0; first < masses.size(); first += count) {
    for (size_t j = 0; j < count; ++j) {
      const Stencil& s = damped[j];
      for (size_t k = 0; k < s.count; ++k) spare_[first + s.nodes[k]] += s.weights[k] * masses[first + j];
    }
  }
  kicker_.step(update, last, spare_, arrived);
  std::ranges::fill(masses, 0);
  for (size_t first = 0; first < masses.size(); first += count) {
    for (size_t j = 0; j < count; ++j) {
      const Stencil& s = moves_[first + j];
      for (size_t k = 0; k < s.count; ++k) masses[s.nodes[k] * count + j] += s.weights[k] * spare_[first + j];
    }
  }
}

JumpChain PhaseWalk::composed(double update, bool links) {
  const size_t count = steps_.size();
  const size_t width = links ? 2 : order;
  const JumpChain kicks = kick_chain(history_.rates.rate(update), links);
  const std::vector<Stencil> damped = dampings(ball_.momentum.at(update), width);
  effort_.spend(100.0 * kicks.rates.size() + 1000.0 * kicks.size());
  JumpChain chain;
  RowSums steps(count);
  RowSums row(grid_.size());
  std::vector<Stencil> moves(count);
  for (size_t node = 0; node < grid_.size(); ++node) {
    const size_t first = node - node % count;
    for (size_t j = 0; node == first && j < count; ++j) moves[j] = move(first + j, width);
    const Stencil& s = damped[node % count];
    double arrive = 0;
    double lost = 0;
    for (size_t k = 0; k < s.count; ++k) {
      const size_t from = first + s.nodes[k];
      steps.add(s.nodes[k], s.weights[k] * (links ? 1 : 1 - kicks.outflow[from]));
      for (size_t m = kicks.starts[from]; m < kicks.starts[from + 1]; ++m)
        steps.add(kicks.targets[m] - first, s.weights[k] * kicks.rates[m]);
      arrive += s.weights[k] * kicks.arrive[from];
      for (const JumpChain::Entry& entry : std::ranges::equal_range(kicks.entries, from, {}, &JumpChain::Entry::node))
        chain.enter(entry.label, s.weights[k] * entry.rate);
    }
    steps.drain([&](size_t j, double weight) {
      if (moves[j].count == 0) lost += weight;
      for (size_t k = 0; k < moves[j].count; ++k) row.add(moves[j].nodes[k] * count + j, weight * moves[j].weights[k]);
    });
    row.drain([&](size_t to, double weight) {
      if (to != node && std::abs(weight) > negligible) chain.add(to, weight);
    });
    chain.finish_node(arrive, lost);
    if (chain.rates.size() > largest_chain) throw OutOfEffort();
  }
  return chain;
}

JumpChain PhaseWalk::build(double update, bool prunes) {
  JumpChain chain = composed(update, false);
  if (!prunes) return chain;
  Vector arrives = chain.arrive;
  return without_dead_ends(std::move(chain), composed(update, true), std::move(arrives));
}

}  // namespace sgdcast
