#pragma once

#include "core/model.hpp"
#include "core/start.hpp"
#include "ensemble/ensemble.hpp"

namespace sgdcast {

/// Real stochastic gradient descent, for any model and rule. Its state is the weights, or their running mean once
/// averaging has begun. Under annealing by drift a tile's records are the time of the first switch (inf if none) and
/// the number of switches.
std::unique_ptr<StochasticProcess> descent_process(std::shared_ptr<const LearningModel> model, const Rule& rule,
                                                   const Start& start);

/// Rough count of arithmetic for one run up to `end`.
double descent_cost(const LearningModel& model, const Rule& rule, double end);

}  // namespace sgdcast
