#pragma once

#include <filesystem>

#include "sgdcast/errors.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

/// The result of a sweep from the records of its points: one variable of them for the journal, or for each shard.
/// It reads one point at a time, and its large arrays live in a nameless file in the folder of `output`.
/// It has no groups if no point succeeded.
Result assemble(const std::vector<Variable>& parts, const std::filesystem::path& output);

/// The error to throw for an assembled result without groups.
SolverError all_failed(const Result& result);

}  // namespace sgdcast
