#pragma once

#include "core/model.hpp"
#include "core/start.hpp"

namespace sgdcast {

/// The rate for learning_rate = "auto": Curvature::safe_rate near the start, and for a linear model no more than half
/// its exact limit.
double safe_rate(const LearningModel& model, const Rule& rule, const Start& start);

}  // namespace sgdcast
