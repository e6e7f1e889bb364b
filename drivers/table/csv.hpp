#pragma once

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
  char separator = 0;          ///< 0: recognised.
  char decimal = 0;            ///< 0: recognised, column by column.
  std::optional<bool> header;  ///< Whether a row of names stands above the data. Unset: recognised.
};

/// Reads decoded text as people and spreadsheets save it. Throws InputError, naming the line.
DataTable parse_csv(std::string text, const CsvOptions& options = {});

}  // namespace sgdcast
