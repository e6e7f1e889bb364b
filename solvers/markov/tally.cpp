#include "markov/tally.hpp"

#include "grid/targets.hpp"

namespace sgdcast {

void Tally::add(double time, View arrived) {
  if (chances_.empty() || max_abs(arrived) == 0) return;
  add_scaled(chances_, 1, arrived);
  add_scaled(moments_, time, arrived);
  latest_.assign(arrived.begin(), arrived.end());
}

Matrix Tally::add_future(double time, View masses, const JumpChain& chain, const Resolvent& resolvent) {
  Matrix committors(chances_.size(), chain.size());
  if (committors.empty()) return committors;
  for (const auto& [node, label, rate] : chain.entries) committors(target_index(label, committors.rows), node) += rate;
  for (size_t k = 0; k < committors.rows; ++k) {
    resolvent.backward(committors.row(k));
    Vector delay(committors.row(k).begin(), committors.row(k).end());
    resolvent.backward(delay);
    const double chance = dot(masses, committors.row(k));
    chances_[k] += chance;
    moments_[k] += time * chance + dot(masses, delay);
  }
  return committors;
}

void Tally::add_rest(double time, double mass) {
  if (!(sum(latest_) > 0)) return;
  Vector rest = latest_;
  scale(rest, mass / sum(rest));
  add(time, rest);
}

void Tally::fill(PassageLaw& law) const {
  constexpr double never = 1e-200;  // Less is the floor that keeps rates positive.
  for (size_t k = 0; k < chances_.size(); ++k) {
    const bool is_met = chances_[k] > never;
    law.splitting.push_back(is_met ? chances_[k] : 0);
    law.conditional_time.push_back(is_met ? or_inf(moments_[k] / chances_[k]) : inf);
  }
}

}  // namespace sgdcast
