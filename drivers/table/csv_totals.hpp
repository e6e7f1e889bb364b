#pragma once

#include <cstdint>
#include <set>

#include "table/csv_records.hpp"
#include "table/table.hpp"

// Rows that begin with the name of a statistic. One "sums up" if most of its numbers are that statistic of the rows
// above, as far as their printed digits tell.
//  - Total, Mean and the like are summaries, unless they recur on rows that do not sum up. "Mean" and "average" need
//    not recur, if data follow them.
//  - SD, Max, N and the like are as often names, so they are data unless they sum up: once at the end of the table, or
//    group by group beside totals or means.
//  - A total or mean of all rows ends the table, if only a few rows with new labels follow it.
namespace sgdcast {

class Totals {
 public:
  enum class Statistic { sum, mean, deviation, variance, error, least, greatest, median, count };
  struct Row {
    size_t line;
    size_t column;  ///< Of its word.
    std::string_view word;
    Statistic statistic;
    bool may_be_data;
    Vector values;
    Vector units;  ///< Of each value's last printed digit.
  };
  struct Verdict {
    std::set<size_t> data_lines;  ///< Of the rows that were set aside, but are data.
    size_t end_line = SIZE_MAX;   ///< No data stand below it.
  };

  /// Sets the row aside if it begins with such a word. `is_text` tells of each column whether it may hold levels.
  bool take(const Cells& cells, size_t line, const std::vector<bool>& is_text);

  /// Given the table of the other rows.
  Verdict judge(const DataTable& others) const;

 private:
  std::vector<Row> rows_;
};

}  // namespace sgdcast
