#pragma once

#include <set>

#include "table/csv.hpp"
#include "table/csv_records.hpp"

// Where the table lies in a file, judged from its first rows:
//  1. The longest run of rows that agree on which cells are numbers gives the columns. The data begin with the first
//     row that fits them.
//  2. The header is the line that was named; or the row that holds the expected names; or the fullest of the rows just
//     above the data, a comment last of all; or the first row itself, if its cells cannot be values.
//  3. What stands above the header is passed over. If that could be a table too, the file is refused.
namespace sgdcast {

struct CsvLayout {
  enum class Role { data, note, other_header };

  size_t width = 0;
  std::vector<bool> is_text;                             ///< Of each column, in the longest run.
  std::set<std::pair<size_t, std::string_view>> levels;  ///< The words that recur there, each with its column.
  Missing missing;
  Cells header;  ///< Empty if there is none.
  size_t header_line = 0;
  std::vector<Cells> headings;  ///< The rows from the header to the data, which may come again.
  size_t first_line = 0;
  std::vector<size_t> skipped_lines;  ///< Above the first line, but for titles and settings.

  /// For a row from the first line on.
  Role role(const Cells& cells, bool follows_blank_line) const;
};

/// Throws InputError if there is no table, or there may be two.
CsvLayout find_layout(std::string_view text, char separator, const CsvOptions& options);

}  // namespace sgdcast
