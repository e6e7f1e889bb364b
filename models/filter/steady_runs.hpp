#pragma once

#include <optional>

#include "filter/filter.hpp"

namespace sgdcast::filter {

struct Measured {
  double mean = 0;
  double error = 0;  ///< Its standard error.
};

/// Each is missing if it had not settled.
struct SteadyRuns {
  std::optional<Measured> excess, deviation;
};

/// The steady state of real runs on a process. They start at the system, and their length is doubled until their means
/// over the later half are known to 2% and no longer change, or would take more than this `work`.
SteadyRuns steady_runs(const Model& model, const Adaptation& rule, double rate, double work, const Observer& observer);

}  // namespace sgdcast::filter
