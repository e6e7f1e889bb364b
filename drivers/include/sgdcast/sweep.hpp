#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "sgdcast/sgdcast.hpp"

namespace sgdcast {

/// A dotted problem key and the values it takes, each written as for Problem::set.
struct SweepAxis {
  std::string key;
  std::vector<std::string> values;
};

/// Reads "KEY=a,b,c", "KEY=lin:LOW:HIGH:N" or "KEY=log:LOW:HIGH:N". Commas inside brackets or quotes do not separate.
SweepAxis parse_axis(std::string_view text);

struct SweepOptions {
  /// With `shards` set, only every shards-th point is run, and the result is an input for `merge`. Shards count from
  /// 0 or from 1: the number `shards` is the same as 0.
  std::size_t shard = 0;
  std::size_t shards = 0;
  bool restart = false;  ///< Discards the points of an unfinished sweep instead of resuming it.
};

/// Runs the problem at every combination of the values, and saves the result, which has one leading dimension for
/// each key. Each point gives the numbers that `run` gives for it. One that fails is marked in `point_status`.
///
/// Finished points go to OUTPUT.points, which is removed at the end. If it is there at the start, the sweep resumes,
/// or throws InputError if the problem, its data or the values have changed.
///
///     sweep(problem, {parse_axis("rule.learning_rate=log:1e-3:1e-1:9")}, "rates.h5");
Result sweep(const Problem& problem, const std::vector<SweepAxis>& axes, const std::filesystem::path& output,
             const SweepOptions& options = {}, const RunOptions& run = {});

/// Joins the files of all the shards of a sweep, in any order, and saves the result.
Result merge(const std::vector<std::filesystem::path>& shards, const std::filesystem::path& output);

}  // namespace sgdcast
