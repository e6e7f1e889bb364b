#pragma once

#include "sweep/record.hpp"

namespace sgdcast {

/// A shard as a result: its records unchanged, as the one variable of the group "shard". They cannot be laid out as
/// arrays yet, since the shapes depend on the other shards.
Result shard_result(const SweepPlan& plan, const Variable& records);

/// Nothing unless the file is a shard with all its points.
std::optional<SweepHeader> finished_shard(const std::filesystem::path& path);

}  // namespace sgdcast
