#include "markov/passage_future.hpp"

#include "grid/targets.hpp"
#include "markov/passage_law.hpp"
#include "markov/rational_step.hpp"

namespace sgdcast {

PassageFuture::PassageFuture(const JumpChain& jumps, const Grid& grid, View masses, double survival, size_t targets,
                             Effort& effort, std::optional<Scales> known)
    : chain(jumps), probes(arriving + 1 + targets, jumps.size()), miss(jumps.lost) {
  std::ranges::copy(jumps.arrive, probes.row(arriving).begin());
  for (size_t k = 0; targets > 0 && k < jumps.entries.size(); ++k) {
    const auto& [node, label, rate] = jumps.entries[k];
    probes(arriving + 1 + target_index(label, targets), node) += rate;
  }
  std::ranges::fill(probes.row(hit), 1);
  if (known && max_abs(miss) == 0) {
    scales = *known;
  } else {
    solve(grid, masses, effort);
  }
  const double lost_before = survival - sum(masses);
  floor = std::clamp((lost_before > slight_loss ? lost_before : 0) + dot(masses, miss), 0.0, 1.0);
}

void PassageFuture::solve(const Grid& grid, View masses, Effort& effort) {
  constexpr double endless = 1e250;  // A time, in units of the fastest jump, after which nothing arrives.
  // With a shift, closed classes count as lost, and so does everything in a chain that has stopped moving.
  const double fastest = max_abs(chain.outflow);
  const double shift = fastest < 1e-80 ? 1e-30 : fastest / endless;
  const double unfactorised = effort.spent();
  const auto is_like_first = [&](const JumpChain::Entry& entry) { return entry.label == chain.entries[0].label; };
  const bool has_one_exit = max_abs(miss) == 0 && std::ranges::all_of(chain.entries, is_like_first);
  resolvent = make_resolvent(chain, grid, shift, effort, has_one_exit && !chain.packed.empty() ? 1 : 3);
  const double factorising = effort.spent() - unfactorised;
  double unsolved = 0;
  for (std::optional<bool> was_direct; was_direct != resolvent->is_direct();) {
    was_direct = resolvent->is_direct();
    miss = chain.lost;
    for (double& rate : miss) rate += *was_direct ? shift : 0;
    if (max_abs(miss) > 0) {
      std::ranges::copy(chain.arrive, probes.row(hit).begin());
      resolvent->backward(probes.row(hit));
      resolvent->backward(miss);
    }
    std::ranges::copy(probes.row(hit), probes.row(delay).begin());
    unsolved = effort.spent();
    resolvent->backward(probes.row(delay));
  }
  scales = {square(dot(masses, probes.row(hit))) / (std::abs(dot(masses, probes.row(delay))) + 1e-300),
            factorising / 4 + RationalStep::solves * (effort.spent() - unsolved)};
}

}  // namespace sgdcast
