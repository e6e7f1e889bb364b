#pragma once

#include <optional>

#include "core/numbers.hpp"
#include "sgdcast/sweep.hpp"

namespace sgdcast {

constexpr size_t max_axis_values = 1'000'000;

/// Throws InputError for too many keys or points.
void check_sweep_size(std::span<const SweepAxis> axes);

/// A finite decimal number and nothing else.
std::optional<double> plain_number(std::string_view text);

/// The points of a sweep, numbered row-major. Its values are checked, and numbers are written in one way.
class SweepGrid {
 public:
  explicit SweepGrid(std::vector<SweepAxis> axes);

  const std::vector<SweepAxis>& axes() const { return axes_; }
  size_t size() const { return size_; }
  /// The index of the point's value on each axis.
  std::vector<size_t> indices(size_t point) const;
  /// "rule.learning_rate = 0.1, rule.momentum = 0.5"
  std::string describe(size_t point) const;

 private:
  std::vector<SweepAxis> axes_;
  size_t size_ = 1;
};

/// A value as a reader wants it: on one line, and text without its quotes.
std::string value_label(const std::string& value);

/// What a sweep is to do.
struct SweepPlan {
  /// Throws InputError unless some point is a valid problem.
  SweepPlan(const Problem& base, std::vector<SweepAxis> axes, const SweepOptions& options, const RunOptions& run);

  Problem problem_at(size_t point) const;
  /// Throws SolverError if a point met other data than the sweep began with, as it may if they are too large to
  /// keep. One that failed has no attributes.
  void check_data(const Problem& asked, const std::map<std::string, std::string>& attributes) const;
  /// The points of this shard are point(0) ... point(count() - 1).
  size_t count() const { return (grid.size() + stride - 1 - first) / stride; }
  size_t point(size_t turn) const { return first + turn * stride; }

  Problem problem;
  SweepGrid grid;
  bool is_shard = false;
  size_t first = 0;
  size_t stride = 1;
  std::string resolved;                          ///< The problem at the first valid point.
  std::vector<std::filesystem::path> files;      ///< All that is read.
  std::map<std::string, std::string> checksums;  ///< Of the data files, by the names that the problem gives them.
  /// One line for each thing that the numbers depend on. Sweeps may share points only if theirs are equal.
  std::string identity;
};

/// Names the first line in which two identities differ.
std::string identity_difference(const std::string& earlier, const std::string& now);

}  // namespace sgdcast
