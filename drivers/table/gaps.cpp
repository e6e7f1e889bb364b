#include "table/gaps.hpp"

#include <numeric>

namespace sgdcast {

std::vector<size_t> costly_columns(const DataTable& table, const std::vector<size_t>& features,
                                   const std::vector<size_t>& targets, const std::vector<size_t>& wanted) {
  std::vector<size_t> needed = targets;
  std::vector<std::pair<size_t, size_t>> by_gaps;
  for (const size_t j : features) {
    const Column& column = table.columns[j];
    const size_t gaps = std::ranges::count_if(column.values, [](double x) { return std::isnan(x); });
    const bool is_optional = column.is_text ? gaps > 0 : 2 * gaps > table.lines.size();
    is_optional&& std::ranges::count(wanted, j) == 0 ? void(by_gaps.emplace_back(gaps, j)) : needed.push_back(j);
  }
  if (by_gaps.empty()) return {};
  std::ranges::sort(by_gaps);
  if (needed.size() == targets.size()) {
    needed.push_back(by_gaps.front().second);
    by_gaps.erase(by_gaps.begin());
  }

  const auto filled_in = [&](size_t j, std::vector<size_t> rows) {
    std::erase_if(rows, [&](size_t row) { return std::isnan(table.columns[j].values[row]); });
    return rows;
  };
  std::vector<size_t> rows(table.lines.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (const size_t j : needed) rows = filled_in(j, std::move(rows));
  const size_t usable = rows.size();
  std::vector<size_t> costly;
  for (const auto& [gaps, j] : by_gaps) {
    std::vector<size_t> left = filled_in(j, rows);
    2 * left.size() < usable ? costly.push_back(j) : rows.swap(left);
  }
  std::ranges::sort(costly);
  return costly;
}

}  // namespace sgdcast
