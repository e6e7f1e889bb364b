#include "table/csv_totals.hpp"

#include <array>
#include <map>

#include "table/cell.hpp"

namespace sgdcast {
namespace {

bool is_mean(std::string_view word) { return word == "mean" || word == "average"; }

// Of the rows since the last summary, or of all.
class Sums {
 public:
  explicit Sums(size_t columns) : sums_(columns), sizes_(columns), counts_(columns) {}

  void add(size_t j, double value) {
    if (std::isnan(value)) return;
    sums_[j] += value;
    sizes_[j] += std::abs(value);
    ++counts_[j];
  }

  // In most of its numbers, as far as rounding lets one tell.
  bool match(View values, bool as_mean) const {
    constexpr double rounding = 0.005;
    int votes = 0;
    for (size_t j = 0; j < std::min(values.size(), sums_.size()); ++j) {
      if (std::isnan(values[j]) || sizes_[j] == 0) continue;
      const double claimed = values[j] * (as_mean ? counts_[j] : 1);
      votes += std::abs(claimed - sums_[j]) <= rounding * sizes_[j] ? 1 : -1;
    }
    return votes > 0;
  }

 private:
  Vector sums_;
  Vector sizes_;
  Vector counts_;
};

}  // namespace

bool Totals::take(const Cells& cells, size_t line, const std::vector<bool>& is_text) {
  constexpr std::array<std::string_view, 9> words{"total", "totals", "grand total", "subtotal", "sum",
                                                  "summe", "gesamt", "mean",        "average"};
  const auto first = std::ranges::find_if_not(cells, &std::string_view::empty);
  std::string word = ascii_lower(first->substr(0, 15));
  if (word.ends_with(':')) word.pop_back();
  if (std::ranges::find(words, word) == words.end()) return false;
  if (const size_t column = first - cells.begin(); column < is_text.size() && is_text[column]) {
    Row& row = rows_.emplace_back(Row{line, word});
    for (const std::string_view cell : cells) row.values.push_back(any_number(cell).value_or(std::nan("")));
  }
  return true;
}

std::vector<bool> Totals::sum_up(const DataTable& others) const {
  const size_t width = others.columns.size();
  Sums all(width);
  Sums recent(width);
  const auto add = [&](size_t j, double value) {
    if (others.columns[j].is_text) return;
    all.add(j, value);
    recent.add(j, value);
  };
  std::vector<bool> found;
  size_t next = 0;
  for (const Row& row : rows_) {
    for (; next < others.lines.size() && others.lines[next] < row.line; ++next) {
      for (size_t j = 0; j < width; ++j) add(j, others.columns[j].values[next]);
    }
    found.push_back(all.match(row.values, is_mean(row.word)) || recent.match(row.values, is_mean(row.word)));
    if (found.back()) recent = Sums(width);
    for (size_t j = 0; j < std::min(width, row.values.size()) && !found.back(); ++j) add(j, row.values[j]);
  }
  return found;
}

std::set<size_t> Totals::data_lines(const DataTable& others) const {
  const std::vector<bool> sums_up = sum_up(others);
  const auto is_last = [&](const Row& row) { return !others.lines.empty() && row.line > others.lines.back(); };
  // A level's row can agree with the rows above by chance, so among data the greater part of a word's rows decides.
  std::map<std::string, std::array<size_t, 2>> counts;
  std::set<std::string> levels;
  for (size_t k = 0; k < rows_.size(); ++k) ++counts[rows_[k].word][sums_up[k] ? 1 : 0];
  for (const Row& row : rows_) {
    const auto [apart, summing] = counts[row.word];
    if (apart >= summing && (apart > 1 || (is_mean(row.word) && !is_last(row)))) levels.insert(row.word);
  }
  std::set<size_t> lines;
  for (size_t k = 0; k < rows_.size(); ++k) {
    if (levels.contains(rows_[k].word) && !(sums_up[k] && is_last(rows_[k]))) lines.insert(rows_[k].line);
  }
  return lines;
}

}  // namespace sgdcast
