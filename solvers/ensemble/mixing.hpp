#pragma once

#include "ensemble/ensemble.hpp"

namespace sgdcast {

/// A time by which runs have forgotten where they began: inf if that is beyond `longest`.
///
/// A few runs of each process go on for `first`, twice that, and so on, until the distribution of each component is
/// about the same in all groups. So few show only that most of the difference is gone, so the answer is several times
/// later. Groups that diverge are left out.
double mixing_time(std::span<const std::shared_ptr<const StochasticProcess>> groups, double first, double longest,
                   std::uint64_t seed, const Observer& observer);

}  // namespace sgdcast
