#include "markov/jump_chain.hpp"

#include "grid/targets.hpp"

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

void JumpChain::finish_node(RowSums& jumps, double slight, double lost_rate) {
  arrive.push_back(0);
  lost.push_back(lost_rate);
  outflow.push_back(packed.add_row(jumps, slight) + lost_rate);
}

void JumpChain::unpack() {
  if (packed.empty()) return;
  targets.reserve(packed.entries());
  rates.reserve(packed.entries());
  for (size_t i = 0; i < size(); ++i) {
    packed.for_each(i, [&](size_t target, double rate) { add(target, rate); });
    starts.push_back(rates.size());
  }
  packed = {};
}

double JumpChain::radius() const {
  double largest = 0;
  for (size_t i = 0; i < size(); ++i)
    largest = std::max(largest, outflow[i] + sum_abs(View(rates).subspan(starts[i], starts[i + 1] - starts[i])));
  return largest;
}

void JumpChain::enter(double label, double rate) {
  for (auto entry = entries.rbegin(); entry != entries.rend() && entry->node == size(); ++entry) {
    if (entry->label == label) return void(entry->rate += rate);
  }
  entries.push_back({size(), label, rate});
}

Vector JumpChain::arrivals(View masses, size_t count) const {
  if (count <= 1) return {dot(masses, arrive)};
  Vector flows(count);
  for (const auto& [node, label, rate] : entries) flows[target_index(label, count)] += masses[node] * rate;
  return flows;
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
  if (!packed.empty()) return void(packed.add_transposed(masses, out));
  for (size_t i = 0; i < size(); ++i) {
    const double mass = masses[i];
    if (mass == 0) continue;
    for (size_t k = starts[i], end = starts[i + 1]; k < end; ++k) out[targets[k]] += rates[k] * mass;
  }
}

double JumpChain::step(View masses, Span change) const {
  if (packed.empty()) {
    forward(masses, change);
    return cost();
  }
  Vector moving(masses.begin(), masses.end());
  const double least = idle * sum_abs(masses);
  for (size_t i = 0; i < size(); ++i) {
    if (std::abs(moving[i]) < least) moving[i] = 0;
    change[i] = -outflow[i] * moving[i];
  }
  return cost() - packed.entries() + packed.add_transposed(moving, change);
}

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
  JumpChain pruned{.entries = std::move(chain.entries)};
  for (size_t i = 0; i < chain.size(); ++i) {
    for (size_t k = chain.starts[i]; reaches[i] != 0 && k < chain.starts[i + 1]; ++k)
      pruned.add(chain.targets[k], chain.rates[k]);
    pruned.finish_node(chain.arrive[i], reaches[i] != 0 ? chain.lost[i] : 1);
  }
  return pruned;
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
