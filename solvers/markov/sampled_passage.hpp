#pragma once

#include "markov/passage.hpp"

namespace sgdcast {

/// The law at the times `at` from the runs' times of arrival, which are inf for those that never did, and its standard
/// errors.
std::pair<PassageLaw, PassageLaw> sampled_law(Vector times, View at, bool is_discrete);

/// Adds `splitting` and `conditional_time` to the law and to its errors, from each run's time and label. If runs were
/// stopped early, the times are inf.
void add_sampled_splitting(std::pair<PassageLaw, PassageLaw>& both, View times, View labels, size_t targets,
                           bool is_cut_short);

}  // namespace sgdcast
