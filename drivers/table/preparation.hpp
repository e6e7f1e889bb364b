#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "linear/matrix.hpp"
#include "table/table.hpp"

// What was done to a table on its way to a model: all that another program needs to do the same.
namespace sgdcast {

/// One number that a model sees: (cell - mean) / deviation, or with a level, 1 if the cell is that level and else 0.
struct Encoding {
  std::string column;
  std::optional<std::string> level;
  bool is_bias = false;  ///< A constant that the user put there in place of an intercept.
  double mean = 0;
  double deviation = 1;
  size_t place = 0;  ///< Of the column in the table.

  std::string name() const { return level ? column + "=" + *level : column; }
};

struct Split {
  double fraction = 0;
  bool is_random = true;  ///< Otherwise the last rows are held out.
  bool is_stratified = false;
  std::uint32_t seed = 0;

  size_t count(size_t rows) const { return std::lround(fraction * rows); }
};

struct DroppedColumn {
  std::string name;
  std::string reason;
};

/// A row with a gap in any of these is left out.
struct UsedColumn {
  std::string name;
  size_t place = 0;
  char decimal = 0;  ///< 0 for text, unless all its labels are numbers.
};

struct Preparation {
  Dialect dialect;
  std::vector<UsedColumn> columns;
  std::vector<Encoding> inputs;
  std::vector<Encoding> targets;
  std::vector<std::string> classes;  ///< Of a text target, sorted. The target then indexes them.
  std::vector<DroppedColumn> dropped_columns;
  std::vector<size_t> skipped_lines;  ///< Of the file: notes, units and totals. They are not rows.
  Split split;
  /// Rows of the data, from 0, in order. One that is in neither list has a missing value.
  std::vector<size_t> training_rows;
  std::vector<size_t> held_out_rows;
};

/// SplitMix64's output for the state (2^32 seed + row + 1) times its increment. No two rows have the same. Stored
/// problems and users' own code depend on it, so it never changes.
std::uint64_t row_hash(size_t row, std::uint32_t seed);

/// Whether each of these rows is held out. In a class of m rows, the one with the k-th smallest hash (from 0) has the
/// turn (k + 1/2)/m, but the last has none, so that every class is trained on. Rows are held out by turn, and then by
/// hash. Without strata all rows are one class. Fewer than `split.count` are held out if there are too few turns.
std::vector<bool> held_out(const Split& split, std::span<const size_t> rows, std::span<const size_t> classes);

/// Centres and scales the columns of both by those of `training`, and notes how. Indicators and a bias stay as they
/// are, and a column that is constant in training is only centred.
void standardise(std::span<Encoding> columns, Matrix& training, Matrix& test);

}  // namespace sgdcast
