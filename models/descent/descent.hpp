#pragma once

#include "core/start.hpp"
#include "ensemble/ensemble.hpp"
#include "rule/transform.hpp"

namespace sgdcast {

/// Real stochastic gradient descent, for any model and rule. The rule gives the schedules and the sampling; the
/// transforms are the rule's own unless `chain` is given. They also decide a tile's state and its records.
std::unique_ptr<StochasticProcess> descent_process(std::shared_ptr<const LearningModel> model, const Rule& rule,
                                                   const Start& start, ChainMaker chain = {});

/// Rough count of arithmetic for one run up to `end`.
double descent_cost(const LearningModel& model, const Rule& rule, double end);

}  // namespace sgdcast
