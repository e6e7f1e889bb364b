#pragma once

#include <set>
#include <string>
#include <string_view>

#include "core/numbers.hpp"

// A table as it was read, before any column has a role.
namespace sgdcast {

constexpr size_t max_data_bytes = size_t{256} << 20U;
constexpr size_t max_data_cells = 30'000'000;
constexpr size_t max_labels = 1000;
constexpr double largest_value = 1e50;

struct Column {
  std::string name;
  bool is_named = true;  ///< False under an empty cell of the header.
  bool is_text = false;
  Vector values;                    ///< NaN where missing. For text, an index into `labels`.
  std::vector<std::string> labels;  ///< The distinct texts; at most one more than `max_labels`.
  std::string fault;                ///< Why its numbers cannot be trusted, with the line; raised only if it is used.
  char decimal = '.';
};

/// How a file was written, for another program that is to read the same rows.
struct Dialect {
  std::string packing;  ///< Empty, "gzip" or "zip".
  std::string encoding = "utf-8";
  char separator = ',';
  char quote = '"';
  size_t first_line = 1;                ///< Of the data.
  std::set<std::string> no_number{""};  ///< How its gaps are spelled among numbers.
  std::set<std::string> no_text{""};
  Vector missing_codes;
};

struct DataTable {
  std::vector<Column> columns;
  std::vector<size_t> lines;          ///< Of each row, from 1.
  std::vector<size_t> skipped_lines;  ///< Totals, notes, units and repeated headers.
  bool has_header = false;
  std::string checksum;  ///< Of what it was read from.
  Dialect dialect;
};

/// The columns of exactly this name, or else those that have it whatever the case and spaces.
std::vector<size_t> columns_named(const DataTable& table, std::string_view name);

/// Whether its columns are known by more than their places: it has a header other than 0, 1, 2, ...
bool has_names(const DataTable& table);

bool is_empty(const Column& column);
bool holds_dates(const Column& column);
/// Whole numbers under no name, or under one that programs give to an index.
bool numbers_rows(const Column& column, size_t place);

/// Takes each distinct number for a label.
void make_text(Column& column);
/// Makes 0 and 1 of a column of false and true. Any other stays as it is.
void make_numbers(Column& column);
/// By code point. If all are numbers, then by value, and spellings of one number become one label.
void sort_labels(Column& column);

}  // namespace sgdcast
