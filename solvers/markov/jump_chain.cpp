#include "markov/jump_chain.hpp"

#include <utility>

#include "grid/targets.hpp"

namespace sgdcast {
namespace {

constexpr double slowest = 1e-250;  // Beside the fastest rate.

bool is_birth_death(const JumpChain& chain) {
  if (!chain.packed.empty()) return false;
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

void JumpChain::finish_node(RowSums& jumps, size_t node, double slight, double arrive_rate, double lost_rate) {
  arrive.push_back(arrive_rate);
  lost.push_back(lost_rate);
  outflow.push_back(packed.add_row(jumps, node, slight) + arrive_rate + lost_rate);
}

void JumpChain::append_rows(JumpChain part) {
  for (const auto& [node, label, rate] : part.entries) entries.push_back({size() + node, label, rate});
  for (size_t k = 1; k < part.starts.size(); ++k) starts.push_back(targets.size() + part.starts[k]);
  targets.insert(targets.end(), part.targets.begin(), part.targets.end());
  append(rates, part.rates);
  packed.append_rows(std::move(part.packed));
  append(arrive, part.arrive);
  append(lost, part.lost);
  append(outflow, part.outflow);
}

double JumpChain::radius() const {
  double largest = 0;
  for (size_t i = 0; i < size(); ++i) {
    double total = outflow[i];
    for_each_jump(i, [&](size_t /*target*/, double rate) { total += std::abs(rate); });
    largest = std::max(largest, total);
  }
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
  for (size_t i = 0; i < size(); ++i) out[i] = -(arrive[i] + lost[i]) * f[i];
  if (!packed.empty()) return packed.add_rises(f, out);
  for (size_t i = 0; i < size(); ++i) {
    double total = out[i];
    for (size_t k = starts[i]; k < starts[i + 1]; ++k) total += rates[k] * (f[targets[k]] - f[i]);
    out[i] = total;
  }
}

double JumpChain::step(View masses, Span out, bool may_wait) const {
  Vector moving;
  if (may_wait && idle > 0) {
    const double least = idle * sum_abs(masses);
    for (const double mass : masses) moving.push_back(std::abs(mass) < least ? 0 : mass);
    masses = moving;
  }
  for (size_t i = 0; i < size(); ++i) out[i] = -outflow[i] * masses[i];
  if (!packed.empty()) return cost() - packed.entries() + packed.add_transposed(masses, out);
  for (size_t i = 0; i < size(); ++i) {
    const double mass = masses[i];
    if (mass == 0) continue;
    for (size_t k = starts[i], end = starts[i + 1]; k < end; ++k) out[targets[k]] += rates[k] * mass;
  }
  return cost();
}

JumpChain without_dead_ends(JumpChain chain, const JumpChain& links, Vector arrives) {
  const auto reaches = [&](size_t node) { return arrives[node] > 0; };
  for (bool grew = true, upward = true; grew; upward = !upward) {
    grew = false;
    for (size_t k = 0; k < chain.size(); ++k) {
      const size_t i = upward ? k : chain.size() - 1 - k;
      const auto first = links.targets.begin();
      if (reaches(i) || std::none_of(first + links.starts[i], first + links.starts[i + 1], reaches)) continue;
      arrives[i] = 1;
      grew = true;
    }
  }
  std::erase_if(chain.entries, [&](const JumpChain::Entry& entry) { return !reaches(entry.node); });
  size_t kept = 0;
  for (size_t i = 0, from = 0; i < chain.size(); ++i) {
    if (!reaches(i)) {
      chain.arrive[i] = 0;
      chain.outflow[i] = chain.lost[i] = 1;
    }
    if (!chain.packed.empty()) {
      if (!reaches(i)) chain.packed.clear_row(i);
      continue;
    }
    for (size_t k = from; reaches(i) && k < chain.starts[i + 1]; ++k, ++kept) {
      chain.targets[kept] = chain.targets[k];
      chain.rates[kept] = chain.rates[k];
    }
    from = std::exchange(chain.starts[i + 1], kept);
  }
  chain.targets.resize(kept);
  chain.rates.resize(kept);
  return chain;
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
