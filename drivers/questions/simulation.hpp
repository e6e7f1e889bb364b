#pragma once

#include "questions/method.hpp"

// What the simulations of all questions share.
namespace sgdcast {

/// Where a variable stands among a measurement's quantities.
struct Quantity {
  std::string name;
  std::string long_name;
  std::vector<std::string> dimensions;  ///< After t.
  size_t first = 0;
  size_t count = 1;
};

/// The problem's settings, with two runs in place of many if nothing is random.
EnsembleOptions ensemble_options(const Task& task, const Rule& rule);

/// Sets NAME and NAME_stderr.
void set_estimate(Group& group, const Variable& mean, Vector standard_error);

/// Stores the quantities over t (for a question without time, at the last time), `runs` and `diverged_fraction`, and
/// warns of divergence.
void store_means(const Task& task, const EnsembleMeans& means, const std::vector<Quantity>& quantities);
void store_run_counts(const Task& task, size_t runs, double diverged_fraction);

/// Runs the rule on a learning model and stores the quantities, the rate, and any switch times.
void simulate_descent(const Task& task, const Rule& rule, const Measurement& measurement,
                      const std::vector<Quantity>& quantities, const TileVisitor& visit = {});

std::string descent_obstacle(const Setup& setup);
bool descent_is_cheap(const Setup& setup);

}  // namespace sgdcast
