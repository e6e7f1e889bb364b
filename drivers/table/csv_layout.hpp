#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace sgdcast {

using Cells = std::vector<std::string_view>;

/// Where the table lies in a CSV file, judged from its first rows.
struct CsvLayout {
  std::size_t width = 0;
  std::vector<bool> numeric;  ///< Of each column.
  std::size_t first_line = 0;
  Cells header;                            ///< Empty if there is none.
  std::vector<std::size_t> skipped_lines;  ///< Above the first line, but for titles.
  bool has_category_average = false;       ///< "Average" or "mean" is a value of the first column, not a summary.

  /// For a row from the first line on: false for notes, totals and repeated headers.
  bool is_data(const Cells& cells) const;
};

/// `header` overrides the judgement of whether there is one. Throws InputError if there is no row of numbers.
CsvLayout find_layout(std::string_view text, char separator, std::optional<bool> header);

}  // namespace sgdcast
