#pragma once

#include <memory>

#include "sgdcast/gradients.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast {

/// Runs a model of your own under the problem's [rule], from its [start]. The problem has no [model].
///
/// A `curve` is simulated, and holds mean(t, component) and, if the model has one, loss(t). A model of one lane can
/// also be asked for its `stability`, and takes learning_rate = "auto".
///
///     run(Problem::from_text("rule.learning_rate = 0.1\nquestion = { kind = 'curve', until = 100 }"), model);
Result run(const Problem& problem, const std::shared_ptr<const LearningModel>& model, const RunOptions& options = {});

}  // namespace sgdcast
