#pragma once

#include "questions/method.hpp"

// What the simulations of all questions share.
namespace sgdcast {

/// The rules that real runs can follow.
constexpr Features run_features = chain_features | unit_features | Features{Feature::conjugate_gradient};

/// The problem's settings, with two runs in place of many if nothing is random.
EnsembleOptions ensemble_options(const Task& task, const Rule& rule);

/// Sets NAME and NAME_stderr.
void set_estimate(Group& group, const Variable& mean, Vector standard_error);

/// Stores the quantities over t (for a question without time, at the last time), `runs` and `diverged_fraction`, and
/// warns of divergence.
void store_means(const Task& task, const EnsembleMeans& means, const std::vector<Quantity>& quantities);
void store_run_counts(const Task& task, size_t runs, double diverged_fraction);

/// Runs the rule, and stores the model's observables, the rate, and what is kept of each run.
void simulate_curve(const Task& task, const Rule& rule);
Cost curve_cost(const Setup& setup);
std::string runs_obstacle(const Setup& setup);

}  // namespace sgdcast
