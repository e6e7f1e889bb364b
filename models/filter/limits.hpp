#pragma once

#include "filter/filter.hpp"

// How large the rate may be, in time order.
namespace sgdcast::filter {

/// For LMS, 2 / (peak + mean of |u|^2 + 2 leak): no update can then enlarge v. RLS has none.
double safe_rate(const Model& model, const Adaptation& rule);

/// The limit of a rule that has one whatever the input: NLMS without leak, and sign-error.
std::optional<double> universal_limit(const Adaptation& rule);

/// Above it, real runs grow without bound. On a process it scatters by a few percent.
double divergence_rate(const Model& model, const Adaptation& rule, const Observer& observer);
double divergence_work(const Model& model, const Adaptation& rule);

struct Estimate {
  double value = 0;
  double error = 0;  ///< Relative; from the lattice.
};

/// The mean-square limit of a process that has an `InputChain`.
Estimate chain_limit(const Model& model, const Adaptation& rule, double tolerance, const Observer& observer);
/// Whether that is quick to find, and this rate is at or above it.
bool is_past_chain_limit(const Model& model, const Adaptation& rule, double rate, const Observer& observer);
bool is_chain_limit_quick(const Model& model, const Adaptation& rule);
/// The first rate at which a recording's loop is unstable.
double recorded_limit(const Model& model, const Adaptation& rule, int threads, const Observer& observer);

constexpr double safe_share = 0.9;  ///< Of the mean-square limit, which a safe rate never passes.

/// `safe_rate`, and no more than that share of the limit where that is quick to find.
double trusted_rate(const Model& model, const Adaptation& rule, const Observer& observer);

/// `may_burst` or `unstable` for LMS, if the rule's rate up to the last time calls for it.
std::vector<Remark> review_rate(const Model& model, const Rule& rule, double end, const Observer& observer);

/// Solves on ever finer lattices until the numbers agree to the tolerance, or the lattices are too large. Returns the
/// last numbers and their relative error. A chain without a lattice is solved once.
std::pair<Vector, double> refine_lattice(const Model& model, int first_level, double tolerance,
                                         const std::function<Vector(int level)>& solve);

}  // namespace sgdcast::filter
