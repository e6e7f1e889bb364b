#include "markov/jump_chain.hpp"

namespace sgdcast {
namespace {

constexpr double slowest = 1e-250;  // Beside the fastest rate.

bool is_birth_death(const JumpChain& chain) {
  for (size_t i = 0; i < chain.size(); ++i) {
    const size_t neighbours = i == 0 || i + 1 == chain.size() ? 1 : 2;
    if (chain.starts[i + 1] - chain.starts[i] != neighbours) return false;
    for (size_t k = chain.starts[i]; k < chain.starts[i + 1]; ++k) {
      if (!(chain.rates[k] > 0) || (chain.targets[k] + 1 != i && chain.targets[k] != i + 1)) return false;
    }
  }
  return true;
}

// Zero flux between neighbours, in logarithms, which hold barriers of any height.
Vector balanced_masses(const JumpChain& chain) {
  Vector logs(chain.size());
  for (size_t i = 0; i < chain.size(); ++i) {
    for (size_t k = chain.starts[i]; k < chain.starts[i + 1]; ++k) {
      if (chain.targets[k] < i) logs[i] -= std::log(chain.rates[k]);
    }
    for (size_t k = chain.starts[i]; k < chain.starts[i + 1]; ++k) {
      if (chain.targets[k] > i) logs[i + 1] = logs[i] + std::log(chain.rates[k]);
    }
  }
  const double highest = std::ranges::max(logs);
  for (double& value : logs) value = std::exp(value - highest);
  return logs;
}

}  // namespace

void JumpChain::finish_node(double arrive_rate, double lost_rate) {
  arrive.push_back(arrive_rate);
  lost.push_back(lost_rate);
  outflow.push_back(sum(View(rates).subspan(starts.back())) + arrive_rate + lost_rate);
  starts.push_back(rates.size());
}

JumpChain JumpChain::pinned(size_t node, double rate) const {
  JumpChain copy = *this;
  copy.lost[node] += rate;
  copy.outflow[node] += rate;
  return copy;
}

void JumpChain::backward(View f, Span out) const {
  for (size_t i = 0; i < size(); ++i) {
    double total = -(arrive[i] + lost[i]) * f[i];
    for (size_t k = starts[i]; k < starts[i + 1]; ++k) total += rates[k] * (f[targets[k]] - f[i]);
    out[i] = total;
  }
}

void JumpChain::forward(View masses, Span out) const {
  for (size_t i = 0; i < size(); ++i) out[i] = -outflow[i] * masses[i];
  for (size_t i = 0; i < size(); ++i) {
    const double mass = masses[i];
    if (mass == 0) continue;
    for (size_t k = starts[i], end = starts[i + 1]; k < end; ++k) out[targets[k]] += rates[k] * mass;
  }
}

Vector stationary_masses(const JumpChain& chain, const Grid& grid, View start, Effort& effort) {
  Vector masses(start.begin(), start.end());
  const double fastest = max_abs(chain.outflow);
  if (fastest == 0) return masses;
  if (is_birth_death(chain)) {
    masses = balanced_masses(chain);
  } else if (const auto late = make_resolvent(chain, grid, slowest * fastest, effort, 10); late->is_direct()) {
    scale(masses, slowest * fastest);
    late->forward(masses);  // The average over a time of 1e250.
  } else {
    // An iteration needs a regular system: take out at the likeliest node whatever is put in there.
    make_resolvent(chain, grid, 1e-4 * fastest, effort)->forward(masses);
    const size_t mode = std::ranges::max_element(masses) - masses.begin();
    const JumpChain pinned = chain.pinned(mode, fastest);
    std::ranges::fill(masses, 0);
    masses[mode] = fastest;
    make_resolvent(pinned, grid, 0, effort)->forward(masses);
  }
  scale(masses, 1 / sum(masses));
  return masses;
}

}  // namespace sgdcast
