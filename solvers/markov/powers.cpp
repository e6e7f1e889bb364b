#include "markov/powers.hpp"

#include "markov/rational_step.hpp"

namespace sgdcast {
namespace {

constexpr double shortest_leap = 16;
constexpr double same_shift = 0.02;  // Factors serve shifts within this share of their own.
constexpr double most_change =
    0.5;  // Of the masses in one step, at their first pace. Longer steps would damp an oscillation.
constexpr double segments = 16;  // That share the tolerance.
constexpr double rounding = 1e-12;
constexpr double spacing = 1.03;      // Of the updates at which a rate is looked at.
constexpr double slight_rest = 1e-6;  // Of the highest rate.

}  // namespace

// A factorisation costs about as much as half as many updates as there are cells.
ChainPowers::ChainPowers(JumpChain chain, const Grid& grid, double length, double tolerance, Effort& effort)
    : chain_(std::move(chain)),
      grid_(grid),
      length_(length),
      tolerance_(tolerance),
      effort_(effort),
      next_leap_(std::max(256.0, grid.size() / 2.0)),
      change_(grid.size()) {
  if (length < 8 * next_leap_) next_leap_ = inf;
  if (chain_.grow && next_leap_ < inf) chain_.grow(chain_, Vector(grid.size(), 1));
}

void ChainPowers::take(Span masses, double count) {
  const double shift = RationalStep::shift(count);
  auto found =
      std::ranges::find_if(factors_, [&](const auto& entry) { return std::abs(entry.first / shift - 1) < same_shift; });
  if (found == factors_.end()) {
    if (factors_.size() == (grid_.dimension() == 1 ? 6 : 2)) factors_.pop_back();
    found = factors_.emplace(factors_.begin(), shift, make_resolvent(chain_, grid_, shift, effort_, 60));
  }
  RationalStep::take_power(*found->second, found->first, count, masses);
}

// Equal steps, twice as many each time until two passes agree.
std::optional<double> ChainPowers::leap(Vector& masses, double span, double pace, const Watch& watch) {
  Vector coarse;
  for (double steps = std::exp2(std::ceil(std::log2(std::max(1.0, span * pace / most_change / 2))));
       span / steps >= shortest_leap && steps * masses.size() < 8 * max_grid_cells; steps *= 2) {
    Vector fine = masses;
    std::vector<Vector> states;
    for (double k = 0; k < steps; ++k) {
      take(fine, span / steps);
      states.push_back(fine);
    }
    const double error = coarse.empty() ? inf : distance_l1(coarse, fine) / 10;
    if (error <= std::max(tolerance_ / segments * std::min(1.0, 2 * span / done_), rounding) * sum_abs(fine)) {
      for (const Vector& state : states) watch(span / steps, state);
      masses = std::move(fine);
      return error;
    }
    coarse = std::move(fine);
  }
  return std::nullopt;
}

double ChainPowers::advance(Vector& masses, double updates, const Watch& watch) {
  double error = 0;
  for (const double end = done_ + updates; done_ < end;) {
    effort_.spend(chain_.growing_step(masses, change_));
    const double pace = sum_abs(change_) / sum_abs(masses);
    if (!(pace * (length_ - done_) > tolerance_ / 1000)) {  // It has settled, or nothing is left.
      watch(end - done_, masses);
      done_ = end;
      break;
    }
    if (const double span = std::min(done_, end - done_); done_ >= next_leap_ && span >= 8 * shortest_leap) {
      if (const std::optional<double> own = leap(masses, span, pace, watch)) {
        error += *own;
        done_ += span;
        continue;
      }
      next_leap_ = done_ + span;
    }
    add_scaled(masses, 1, change_);
    ++done_;
    watch(1, masses);
  }
  return error;
}

RateHistory::RateHistory(const UpdateChain& chain, double last) : chain_(chain) {
  if (chain.has_constant_rate()) return;
  constexpr double early = 1e5;
  for (double update = 1; update < last * spacing; update = std::ceil(spacing * update))
    updates_.push_back(std::min(update, last));
  try {
    for (const double update : updates_) rates_.push_back(chain.rate(update));
    // A rate that is still changing at the end may have breakpoints without number, and needs none of them.
    if (rates_.size() < 2 || rates_.back() == rates_[rates_.size() - 2] || last < early * early) {
      for (const double time : chain.breakpoints(0, last)) {
        for (const double update : {std::floor(time), std::floor(time) + 1})
          updates_.push_back(std::clamp(update, 1.0, last));
      }
    }
    std::ranges::sort(updates_);
    for (const double update : updates_)
      negligible_ = std::max(negligible_, update < early ? slight_rest * chain.rate(update) : 0);
    rates_.clear();
    for (const double update : updates_) rates_.push_back(rate(update));
  } catch (const InputError&) {  // It is not defined for ever, or jumps without end.
    updates_.clear();
    settles_ = inf;
    return;
  }
  const auto changing =
      std::find_if(rates_.rbegin(), rates_.rend(), [&](double each) { return each != rates_.back(); });
  const auto settled = static_cast<size_t>(rates_.rend() - changing);
  settles_ = settled > 0 && settled + 1 == updates_.size() ? inf : updates_[settled];
}

double RateHistory::rate(double update) const {
  const double own = chain_.rate(update);
  return own * update > negligible_ ? own : 0;
}

double RateHistory::highest(double update) const {
  double highest = chain_.rate(update);
  for (size_t k = 0; k < updates_.size(); ++k) highest = std::max(highest, updates_[k] > update ? rates_[k] : 0);
  return highest;
}

double RateHistory::holds_until(double update) const {
  if (update >= settles_) return inf;
  const double own = rate(update);
  if (updates_.empty() || rate(update + 1) != own) return update;
  auto next = static_cast<size_t>(std::ranges::upper_bound(updates_, update) - updates_.begin());
  while (next < updates_.size() && rates_[next] == own) ++next;
  if (next == updates_.size()) return settles_ < inf ? inf : update;
  double same = std::max(update, updates_[next - 1]);
  for (double other = updates_[next]; other - same > 1;) {
    const double middle = std::floor((same + other) / 2);
    (rate(middle) == own ? same : other) = middle;
  }
  return same;
}

}  // namespace sgdcast
