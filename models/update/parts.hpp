#pragma once

#include <functional>

#include "update/sampled_update.hpp"

namespace sgdcast {

/// A term of an update's direction that is independent of the others.
struct Part {
  std::vector<size_t> draws;       ///< 0 is the row, and the laws follow.
  std::vector<size_t> components;  ///< Those that it adds to.
  std::vector<Formula> terms;
};

inline size_t first_variable(const SampledUpdate& update, size_t draw) {
  return update.direction.size() + (draw == 0 ? 0 : update.rows.columns + draw - 1);
}

/// The direction as a sum of them. Sums, and products with what is not random, keep draws apart. Anything else joins
/// them.
std::vector<Part> independent_parts(const SampledUpdate& update);

/// In all the draws together whose law `counts`; see `Formula::degree`.
int total_degree(const SampledUpdate& update, const Part& part, const std::function<bool(const Law&)>& counts);

}  // namespace sgdcast
