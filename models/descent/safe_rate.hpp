#pragma once

#include "core/model.hpp"
#include "core/start.hpp"

namespace sgdcast {

/// The rate for learning_rate = "auto":  (1 - momentum) / max(trace/B + 2 largest eigenvalue, largest sample / 2B),
/// for batch size B and the model's curvature near the start. The first term is stable for Gaussian inputs, with a
/// margin of two; under the second no single sample can lengthen the error. A linear model's rate is also held to half
/// its exact limit.
double safe_rate(const LearningModel& model, const Rule& rule, const Start& start);

}  // namespace sgdcast
