#pragma once

#include "markov/passage.hpp"

namespace sgdcast {

/// The law at the times `at` from the runs' times of arrival, which are inf for those that never did, and its standard
/// errors.
std::pair<PassageLaw, PassageLaw> sampled_law(Vector times, View at, bool is_discrete);

}  // namespace sgdcast
