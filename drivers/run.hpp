#pragma once

#include "questions/read.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast {

/// `run` for a caller that has already validated the problem.
Result run_setup(const Setup& setup, const ProblemSource& source, const RunOptions& options);

}  // namespace sgdcast
