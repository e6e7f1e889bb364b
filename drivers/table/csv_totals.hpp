#pragma once

#include <set>

#include "table/csv_records.hpp"
#include "table/table.hpp"

namespace sgdcast {

/// Rows that begin with a word such as Total or Mean. Such a word is a level of its column, and its rows are data, if
/// it recurs on rows that do not sum up those above. "Mean" and "average" need not recur, if other rows follow them.
class Totals {
 public:
  /// Sets the row aside if it begins with such a word. `is_text` tells of each column whether it may hold levels.
  bool take(const Cells& cells, size_t line, const std::vector<bool>& is_text);

  /// The lines of those rows that are data after all, given the table of the others.
  std::set<size_t> data_lines(const DataTable& others) const;

 private:
  struct Row {
    size_t line;
    std::string word;
    Vector values;
  };
  std::vector<bool> sum_up(const DataTable& others) const;

  std::vector<Row> rows_;
};

}  // namespace sgdcast
