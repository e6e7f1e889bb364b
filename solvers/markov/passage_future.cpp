#include "markov/passage_future.hpp"

#include "grid/targets.hpp"
#include "markov/passage_law.hpp"
#include "markov/rational_step.hpp"

namespace sgdcast {

PassageFuture::PassageFuture(const JumpChain& jumps, const Grid& grid, View masses, double survival, size_t targets,
                             Effort& effort)
    : chain(jumps), probes(arriving + 1 + targets, jumps.size()), miss(jumps.lost) {
  constexpr double endless = 1e250;  // A time, in units of the fastest jump, after which nothing arrives.
  // With a shift, closed classes count as lost, and so does everything in a chain that has stopped moving.
  const double fastest = max_abs(jumps.outflow);
  const double shift = fastest < 1e-80 ? 1e-30 : fastest / endless;
  const double unfactorised = effort.spent();
  const bool has_one_exit =
      max_abs(miss) == 0 && std::ranges::all_of(jumps.entries, [&](const JumpChain::Entry& entry) {
        return entry.label == jumps.entries[0].label;
      });
  resolvent = make_resolvent(jumps, grid, shift, effort, has_one_exit && !jumps.packed.empty() ? 1 : 3);
  const double factorising = effort.spent() - unfactorised;
  if (resolvent->is_direct()) {
    for (double& rate : miss) rate += shift;
  }
  std::ranges::copy(jumps.arrive, probes.row(arriving).begin());
  for (size_t k = 0; targets > 0 && k < jumps.entries.size(); ++k) {
    const auto& [node, label, rate] = jumps.entries[k];
    probes(arriving + 1 + target_index(label, targets), node) += rate;
  }
  if (max_abs(miss) > 0) {
    std::ranges::copy(jumps.arrive, probes.row(hit).begin());
    resolvent->backward(probes.row(hit));
    resolvent->backward(miss);
  } else {
    std::ranges::fill(probes.row(hit), 1);
  }
  std::ranges::copy(probes.row(hit), probes.row(delay).begin());
  const double unsolved = effort.spent();
  resolvent->backward(probes.row(delay));
  rational_cost = factorising / 4 + RationalStep::solves * (effort.spent() - unsolved);
  const double lost_before = survival - sum(masses);
  floor = std::clamp((lost_before > slight_loss ? lost_before : 0) + dot(masses, miss), 0.0, 1.0);
  coming_density = square(dot(masses, probes.row(hit))) / (std::abs(dot(masses, probes.row(delay))) + 1e-300);
}

}  // namespace sgdcast
