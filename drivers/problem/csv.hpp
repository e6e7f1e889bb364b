#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/numbers.hpp"

namespace sgdcast {

constexpr size_t max_data_bytes = size_t{256} << 20U;
constexpr size_t max_data_cells = 30'000'000;
constexpr size_t max_labels = 1000;
constexpr double largest_value = 1e50;

struct Column {
  std::string name;
  bool is_named = true;
  bool is_text = false;
  Vector values;                    ///< NaN where missing. For text, an index into `labels`.
  std::vector<std::string> labels;  ///< The distinct texts; at most one more than `max_labels`.
  std::string fault;                ///< Why its numbers cannot be trusted, with the line; raised only if it is used.
};

struct DataTable {
  std::vector<Column> columns;
  std::vector<size_t> lines;          ///< Of each row, from 1.
  std::vector<size_t> skipped_lines;  ///< Totals, notes, units and repeated headers.
};

struct CsvOptions {
  char separator = 0;                     ///< 0: recognised.
  char decimal = 0;                       ///< 0: recognised, column by column.
  std::optional<bool> header;             ///< Whether a row of names stands above the data. Unset: recognised.
  size_t most_features = max_data_cells;  ///< For `preview_csv`.
};

/// For a large file: its first rows, a spread of later ones, and those that may be past the limit on values, or on
/// labels in the columns that `label_columns` picks from the first rows. Columns have no faults. Nothing if the file
/// must be decoded first, being UTF-16 or without line feeds. Throws InputError only if the first rows and the line
/// count show the table to be past a limit on its size.
std::optional<DataTable> preview_csv(std::string_view bytes, const CsvOptions& options,
                                     const std::function<std::vector<size_t>(const DataTable&)>& label_columns);

/// Reads decoded text as people and spreadsheets save it. Throws InputError, naming the line.
DataTable parse_csv(std::string_view text, const CsvOptions& options = {});

}  // namespace sgdcast
