#pragma once

#include "sweep/plan.hpp"

namespace sgdcast {

/// A shard as a result: its records unchanged, as the one variable of the group "shard". They cannot be laid out as
/// arrays yet, since the shapes depend on the other shards.
Result shard_result(const SweepPlan& plan, const Variable& records);

}  // namespace sgdcast
