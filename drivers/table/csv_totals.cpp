#include "table/csv_totals.hpp"

#include <map>
#include <numeric>

#include "table/cell.hpp"

namespace sgdcast {
namespace {

using Statistic = Totals::Statistic;
using Row = Totals::Row;
using enum Totals::Statistic;

constexpr size_t judged_rows = 20;    // Of each word. Each costs a pass over the rows above it.
constexpr size_t longest_footer = 8;  // In rows.

const std::map<std::string, Statistic>& statistics() {
  static const std::map<std::string, Statistic> all{
      {"total", sum},       {"totals", sum},        {"grandtotal", sum},
      {"subtotal", sum},    {"sum", sum},           {"summe", sum},
      {"gesamt", sum},      {"mean", mean},         {"average", mean},
      {"avg", mean},        {"sd", deviation},      {"std", deviation},
      {"stdev", deviation}, {"stddev", deviation},  {"standarddeviation", deviation},
      {"var", variance},    {"variance", variance}, {"se", error},
      {"sem", error},       {"min", least},         {"minimum", least},
      {"max", greatest},    {"maximum", greatest},  {"median", median},
      {"n", count},         {"count", count}};
  return all;
}

bool is_total_or_mean(const Row& row) { return row.statistic == sum || row.statistic == mean; }

// The value over the whole number that its digits spell, whatever the marks, exponent or percent sign.
double last_digit(std::string_view cell, double value) {
  double digits = 0;
  int length = 0;
  for (const char c : cell.substr(0, cell.find_first_of("eE"))) {
    if (c < '0' || c > '9') continue;
    digits = 10 * digits + (c - '0');
    ++length;
  }
  return digits > 0 ? std::abs(value) / digits : std::pow(10.0, 1 - length);
}

bool is_statistic(double claimed, double unit, Statistic statistic, Vector values) {
  const double n = values.size();
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  double size = 0;
  double squares = 0;
  for (const double value : values) {
    size += std::abs(value);
    squares += (value - total / n) * (value - total / n);
  }
  // It may have been computed before the values were rounded too. Their errors add up in a sum, like a random walk,
  // but small whole numbers are exact.
  constexpr double coarsest_rounding = 0.005;
  const double inherited = statistic == sum ? std::min(unit * std::sqrt(n), coarsest_rounding * size)
                           : unit < 1       ? unit / 2
                                            : 0;
  const auto is = [&](double exact) { return std::abs(claimed - exact) <= unit / 2 + inherited + 1e-14 * size; };
  switch (statistic) {
    case sum:
      return is(total);
    case mean:
      return is(total / n);
    case deviation:
      return is(std::sqrt(squares / (n - 1))) || is(std::sqrt(squares / n));
    case variance:
      return is(squares / (n - 1)) || is(squares / n);
    case error:
      return is(std::sqrt(squares / (n - 1) / n));
    case least:
      return is(std::ranges::min(values));
    case greatest:
      return is(std::ranges::max(values));
    case count:
      return claimed == n;
    case median:
      break;
  }
  std::ranges::sort(values);
  return is(std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]));
}

// The rows of data, from the top down to some line.
class Above {
 public:
  explicit Above(const DataTable& others) : others_(others) {}

  void add(const Row& row) { added_.push_back(&row); }

  // Whether the row sums up those between the line `after` and itself.
  bool are_summed_up(const Row& row, size_t after = 0) const {
    const auto place = [&](size_t line) {
      return std::ranges::upper_bound(others_.lines, line) - others_.lines.begin();
    };
    int votes = 0;
    for (size_t j = 0; j < std::min(row.values.size(), others_.columns.size()); ++j) {
      const Column& column = others_.columns[j];
      if (column.is_text || std::isnan(row.values[j])) continue;
      Vector values(column.values.begin() + place(after), column.values.begin() + place(row.line));
      for (const Row* added : added_) {
        if (added->line > after && j < added->values.size()) values.push_back(added->values[j]);
      }
      std::erase_if(values, [](double x) { return std::isnan(x); });
      if (!values.empty())
        votes += is_statistic(row.values[j], row.units[j], row.statistic, std::move(values)) ? 1 : -1;
    }
    return votes > 0;
  }

 private:
  const DataTable& others_;
  std::vector<const Row*> added_;
};

struct Usage {
  size_t summing = 0;
  size_t apart = 0;
  size_t last_line = 0;
  bool last_sums_up = false;

  size_t rows() const { return summing + apart; }
};

std::map<std::string_view, Usage> usage_of_words(const std::vector<Row>& rows, const DataTable& others) {
  std::map<std::string_view, Usage> words;
  Above above(others);
  for (const Row& row : rows) {
    Usage& usage = words[row.word];
    if (usage.rows() < judged_rows) {
      usage.last_sums_up = above.are_summed_up(row, usage.last_line) || above.are_summed_up(row);
      ++(usage.last_sums_up ? usage.summing : usage.apart);
      usage.last_line = row.line;
    }
    if (row.may_be_data && (row.line == usage.last_line ? !usage.last_sums_up : usage.apart >= usage.summing))
      above.add(row);
  }
  return words;
}

// Where the rows begin that close the table, each under another word.
size_t first_closing(const std::vector<Row>& rows, const DataTable& others) {
  std::set<std::string_view> seen;
  size_t first = rows.size();
  const size_t last_other = others.lines.empty() ? 0 : others.lines.back();
  while (first > 0 && rows[first - 1].line > last_other && seen.insert(rows[first - 1].word).second) --first;
  return first;
}

// Whether the other rows below it are few, and each under a label of its own, such as "CV" or "95% CI".
bool heads_footer(const Row& row, const DataTable& others) {
  const size_t above = std::ranges::upper_bound(others.lines, row.line) - others.lines.begin();
  const size_t below = others.lines.size() - above;
  if (below == 0) return true;
  if (below > longest_footer || 2 * below > above || !others.columns.at(row.column).is_text) return false;
  const Vector& labels = others.columns[row.column].values;
  return std::all_of(labels.begin() + above, labels.end(),
                     [&](double label) { return label == max_labels || std::ranges::count(labels, label) == 1; });
}

}  // namespace

bool Totals::take(const Cells& cells, size_t line, const std::vector<bool>& is_text) {
  constexpr size_t longest_word = 20;
  const auto first = std::ranges::find_if_not(cells, &std::string_view::empty);
  if (first->size() > longest_word || first->front() < 'A') return false;
  std::string word = ascii_lower(*first);
  std::erase_if(word, [](char c) { return c == ' ' || c == '.' || c == ':'; });
  const auto known = statistics().find(word);
  if (known == statistics().end()) return false;
  Row& row = rows_.emplace_back(Row{line, static_cast<size_t>(first - cells.begin()), known->first, known->second});
  row.may_be_data = !is_total_or_mean(row) || (row.column < is_text.size() && is_text[row.column]);
  for (const std::string_view cell : cells) {
    row.values.push_back(any_number(cell).value_or(std::nan("")));
    row.units.push_back(last_digit(cell, row.values.back()));
  }
  return true;
}

Totals::Verdict Totals::judge(const DataTable& others) const {
  const std::map<std::string_view, Usage> words = usage_of_words(rows_, others);
  const size_t closing = first_closing(rows_, others);
  // A level's row can agree with the rows above by chance, so the greater part of a word's rows decides.
  const auto sums_up_groups = [&](const Row& row) {
    return words.at(row.word).summing > std::max<size_t>(1, words.at(row.word).apart);
  };
  const bool has_groups =
      std::ranges::any_of(rows_, [&](const Row& row) { return is_total_or_mean(row) && sums_up_groups(row); });
  Verdict verdict;
  Above above(others);
  bool is_closed = false;
  for (size_t k = 0; k < rows_.size(); ++k) {
    const Row& row = rows_[k];
    const Usage& usage = words.at(row.word);
    const bool closes = k >= closing;
    bool is_data = row.may_be_data;
    if (is_total_or_mean(row)) {
      const bool sums_up_all = k + longest_footer >= rows_.size() && above.are_summed_up(row);
      const bool is_level = usage.apart >= usage.summing && (usage.apart > 1 || (row.statistic == mean && !closes));
      is_data = is_data && is_level && !(closes && sums_up_all);
      is_closed = is_closed || (closes && !is_data);
      if (!is_data) verdict.end_line = sums_up_all && heads_footer(row, others) ? row.line : SIZE_MAX;
    } else if (usage.rows() == 1) {
      is_data = !closes || !(is_closed || above.are_summed_up(row));
    } else {
      is_data = !(has_groups && sums_up_groups(row));
    }
    if (!is_data) continue;
    // A level that comes again shows that the table goes on.
    if (!closes && usage.rows() > 1) verdict.end_line = SIZE_MAX;
    verdict.data_lines.insert(verdict.data_lines.end(), row.line);
    above.add(row);
  }
  return verdict;
}

}  // namespace sgdcast
