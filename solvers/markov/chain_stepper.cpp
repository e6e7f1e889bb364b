#include "markov/chain_stepper.hpp"

namespace sgdcast {
namespace {

constexpr double unblended = 1e-12;  // Other rates would leave a lattice.

}  // namespace

ChainStepper::ChainStepper(const UpdateChain& chain, Build build, const Grid& grid, Effort& effort)
    : chain_(chain),
      build_(std::move(build)),
      effort_(effort),
      spacing_(grid.is_lattice ? unblended : std::min(0.3, 2.5 / std::cbrt(square(grid.fineness())))),
      change_(grid.size()),
      part_(grid.size()) {}

// Whether the rate stays within a rung for so many more updates.
bool ChainStepper::creeps(double update, double last, int count) const {
  for (int ahead = 1; ahead <= count; ++ahead) {
    if (update + ahead > last || !(std::abs(std::log(chain_.rate(update + ahead) / chain_.rate(update))) < spacing_))
      return false;
  }
  return true;
}

// The ladder is not begun for a rate that holds, nor for one that leaves its rung before it has paid.
bool ChainStepper::blends(double update, double last, double rung) const {
  const double rate = chain_.rate(update);
  if (!(rate > 0) || built_.contains(rate)) return false;
  return built_.contains(rung_rate(rung)) || (creeps(update, last, 3) && chain_.rate(update + 1) != rate);
}

bool ChainStepper::would_serve(double update, double last, int count) const {
  const double rate = chain_.rate(update);
  return built_.contains(rate) || built_.contains(rung_rate(std::round(std::log(rate) / spacing_))) ||
         creeps(update, last, count);
}

void ChainStepper::step(double update, double last, Span masses, Span arrived) {
  const double rate = chain_.rate(update);
  const double rung = std::round(std::log(rate) / spacing_);
  const Vector rates =
      blends(update, last, rung) ? Vector{rung_rate(rung - 1), rung_rate(rung), rung_rate(rung + 1)} : Vector{rate};
  std::erase_if(built_, [&](const auto& entry) { return std::ranges::count(rates, entry.first) == 0; });
  std::ranges::fill(change_, 0);
  for (const double own : rates) {
    double weight = 1;
    for (const double other : rates) weight *= other == own ? 1 : (rate - other) / (own - other);
    if (!built_.contains(own)) built_.emplace(own, build_(own));
    JumpChain& jumps = built_.at(own);
    effort_.spend(jumps.growing_step(masses, part_));
    add_scaled(change_, weight, part_);
    add_scaled(arrived, weight, jumps.arrivals(masses, arrived.size()));
  }
  add_scaled(masses, 1, change_);
}

}  // namespace sgdcast
