#include "table/csv_layout.hpp"

#include <fmt/format.h>

#include <map>
#include <tuple>
#include <utility>

#include "core/names.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

enum class Kind : char { gap, word, number };

Kind kind_of(std::string_view cell, const Missing& missing) {
  return is_number(cell) ? Kind::number : missing.is_gap(cell) ? Kind::gap : Kind::word;
}

// What a row has in the columns of numbers.
struct Tally {
  size_t numbers = 0;
  size_t words = 0;
};

Tally tally(const CsvLayout& layout, const Cells& cells) {
  Tally found;
  for (size_t j = 0; j < cells.size(); ++j) {
    const Kind kind = j < layout.is_text.size() && layout.is_text[j] ? Kind::gap : kind_of(cells[j], layout.missing);
    found.numbers += kind == Kind::number ? 1 : 0;
    found.words += kind == Kind::word ? 1 : 0;
  }
  return found;
}

bool has_level(const CsvLayout& layout, const Cells& cells) {
  size_t j = 0;
  return std::ranges::any_of(cells, [&](std::string_view cell) { return layout.levels.contains({j++, cell}); });
}

bool is_comment(const Cells& cells) {
  return (cells[0].starts_with('#') || cells[0].starts_with('%')) && !is_missing(cells[0]);
}

size_t filled(const Cells& cells) { return cells.size() - std::ranges::count(cells, std::string_view()); }

// A word for every column, though the first may go without.
bool is_full_heading(const CsvLayout& layout, const Cells& cells) {
  return filled(cells) >= std::max<size_t>(2, layout.width - 1) && tally(layout, cells).numbers == 0 &&
         tally(layout, cells).words > 0 && !has_level(layout, cells);
}

bool same_name(std::string_view a, std::string_view b) { return ascii_lower(a) == ascii_lower(b); }
bool are_alike(const Cells& a, const Cells& b) { return std::ranges::equal(a, b, same_name); }

std::set<std::string> folded_cells(const Cells& cells, std::string_view text) {
  std::set<std::string> all;
  for (const std::string_view cell : cells) all.insert(folded(unescaped(cell, text)));
  return all;
}

class Finder {
 public:
  Finder(std::string_view text, char separator, const CsvOptions& options)
      : text_(text), options_(options), separator_(separator), layout_{.missing = options.missing} {
    for (const std::string& name : options.names) expected_.insert(folded(name));
    for (CsvRecords records(text, separator); rows_.size() < judged_csv_rows && records.next();) {
      if (records.line() < options.header_line) continue;
      rows_.push_back(records.cells());
      lines_.push_back(records.line());
    }
    if (options.header_line > 0 && (rows_.empty() || lines_[0] != options.header_line))
      throw InputError(fmt::format("no row begins on line {}; correct model.header", options.header_line));
    if (rows_.empty()) throw InputError("the file is empty");
  }

  CsvLayout find() && {
    std::optional<size_t> header = options_.header_line > 0 ? 0 : row_of_expected_names();
    const size_t run = find_columns(header ? *header + 1 : 0);
    size_t first = header ? *header + 1 : top_of_data(0);
    if (!header && options_.header.value_or(true)) {
      header = header_for(first);
      const bool is_named = header && is_full_heading(layout_, rows_[*header]);
      // Settings look like data if the data too begin with a word. Under names, other rows are data beyond doubt.
      const std::optional<size_t> lower = is_named && !layout_.is_text[0] ? std::nullopt : heading_between(first, run);
      if (lower && is_named && !is_comment(rows_[*header])) refuse_two_headers(*header, *lower);
      if (lower) header = header_for(top_of_data(*lower + 1)).value_or(*lower);
      if (header) first = *header + 1;
    }
    while (header && first < rows_.size() && (!is_data(first) || holds_units(first))) ++first;
    if (header && first < rows_.size() && options_.header_line == 0 && labels_columns(first)) ++first;
    while (header && first < rows_.size() && !is_data(first)) ++first;
    if (first == rows_.size()) refuse_no_data();
    describe(header, first);
    return std::move(layout_);
  }

 private:
  [[noreturn]] static void refuse_no_data() {
    throw InputError(
        fmt::format("no row of data was found in {} rows; if the table begins later, set model.header to "
                    "the line of its names",
                    judged_csv_rows));
  }

  [[noreturn]] void refuse_two_headers(size_t upper, size_t lower) const {
    throw InputError(fmt::format("lines {} and {} could each be the header; set model.header to the number of its line",
                                 lines_[upper], lines_[lower]));
  }

  // Without the mark of a comment, unless that belongs to a name.
  Cells names_in(size_t row) const {
    Cells cells = rows_[row];
    if (!is_comment(cells) || expected_.contains(folded(cells[0]))) return cells;
    if (const size_t start = cells[0].find_first_not_of("#%"); start != std::string_view::npos) {
      cells[0] = trim(cells[0].substr(start));
    } else if (separator_ == ' ' && cells.size() > 1) {
      cells.erase(cells.begin());
    }
    return cells;
  }

  bool is_repeated(size_t row) const {
    return std::any_of(rows_.begin(), rows_.begin() + row,
                       [&](const Cells& cells) { return are_alike(cells, rows_[row]); });
  }

  // Of several, the one with the most rows under it. One that holds numbers may be data, and comes last.
  std::optional<size_t> row_of_expected_names() const {
    if (expected_.empty() || !options_.header.value_or(true)) return std::nullopt;
    std::optional<size_t> with_numbers;
    std::optional<size_t> best;
    for (size_t row = rows_.size(), end = row, most = 0; row-- > 0;) {
      if (!std::ranges::includes(folded_cells(names_in(row), text_), expected_) || is_repeated(row)) continue;
      if (std::ranges::any_of(rows_[row], is_number)) {
        with_numbers = row;
      } else if (const size_t below = std::exchange(end, row) - row; below >= most) {
        std::tie(best, most) = std::pair(row, below);
      }
    }
    return best ? best : with_numbers;
  }

  // Returns where the longest run begins. A row counts by its numbers, and less if it holds words too. Rows that begin
  // with a word and end at a heading may be settings, so however many they are, they yield to a table below.
  size_t find_columns(size_t from) {
    struct Run {
      size_t begin = 0;
      size_t end = 0;
      std::vector<Kind> kinds;
      double weight = 0;
    };
    Run best{from, from};
    Run run{from};
    bool may_be_settings = false;
    const auto close = [&](bool at_heading) {
      const bool is_table = run.weight > 0 && run.end > run.begin + 1 && run.kinds.size() >= best.kinds.size();
      if (run.weight < best.weight && !(may_be_settings && is_table)) return;
      best = run;
      may_be_settings = at_heading && run.kinds[0] == Kind::word;
    };
    size_t with_numbers = 0;
    for (size_t row = from; row < rows_.size(); ++row) {
      std::vector<Kind> kinds;
      for (const std::string_view cell : rows_[row]) kinds.push_back(kind_of(cell, options_.missing));
      const auto agree = [](Kind a, Kind b) { return a == b || a == Kind::gap || b == Kind::gap; };
      run.kinds.resize(std::max(run.kinds.size(), kinds.size()), Kind::gap);
      const double numbers = std::ranges::count(kinds, Kind::number);
      if (!std::equal(kinds.begin(), kinds.end(), run.kinds.begin(), agree)) {
        close(numbers == 0);
        run = {row, row, kinds};
      }
      for (size_t j = 0; j < kinds.size(); ++j) run.kinds[j] = std::max(run.kinds[j], kinds[j]);
      with_numbers += numbers > 0 ? 1 : 0;
      run.weight += numbers * numbers / kinds.size();
      run.end = row + 1;
    }
    close(false);
    is_all_text_ = 10 * with_numbers < rows_.size() - from;
    if (is_all_text_) best = {from, rows_.size(), std::vector(max_csv_columns, Kind::word)};
    for (const Kind kind : best.kinds) layout_.is_text.push_back(kind == Kind::word);
    survey_run(best.begin, best.end);
    return best.begin;
  }

  void survey_run(size_t begin, size_t end) {
    std::map<size_t, size_t> widths;
    std::set<std::pair<size_t, std::string_view>> seen;
    for (size_t row = begin; row < end; ++row) {
      const Cells& cells = rows_[row];
      if (is_all_text_ || tally(layout_, cells).numbers > 0) ++widths[cells.size()];
      if (is_all_text_ && is_repeated(row)) continue;
      for (size_t j = 0; j < cells.size(); ++j) {
        if (layout_.is_text[j] && !options_.missing.is_gap(cells[j]) && !seen.emplace(j, cells[j]).second)
          layout_.levels.emplace(j, cells[j]);
      }
    }
    if (widths.empty()) refuse_no_data();
    layout_.width = std::max_element(widths.rbegin(), widths.rend(), [](const auto& a, const auto& b) {
                      return a.second < b.second;
                    })->first;
  }

  bool fits(size_t row) const {
    const Tally found = tally(layout_, rows_[row]);
    return rows_[row].size() >= layout_.width && found.words == 0 &&
           (is_all_text_ ? !is_comment(rows_[row]) || has_level(layout_, rows_[row]) : found.numbers > 0);
  }

  // Less than fitting: it may have gaps, or a stray word.
  bool is_data(size_t row) const {
    const Tally found = tally(layout_, rows_[row]);
    if (is_comment(rows_[row]) && (!fits(row) || rows_[row][0].starts_with("# "))) return false;
    if (found.words == 0) return found.numbers > 0 || filled(rows_[row]) > 1 || has_level(layout_, rows_[row]);
    return rows_[row].size() >= layout_.width && (found.numbers > found.words || has_level(layout_, rows_[row]));
  }

  size_t top_of_data(size_t from) const {
    size_t top = from;
    while (top < rows_.size() && !(fits(top) && is_data(top))) ++top;
    if (top == rows_.size()) refuse_no_data();
    while (top > from && !is_all_text_ && is_data(top - 1)) --top;
    return top;
  }

  std::optional<size_t> heading_between(size_t first, size_t end) const {
    for (size_t row = end; row-- > first + 1;) {
      if (is_full_heading(layout_, rows_[row]) && !is_comment(rows_[row]) && !is_repeated(row)) return row;
    }
    return std::nullopt;
  }

  std::optional<size_t> header_for(size_t top) const {
    const std::optional<size_t> above = fullest_above(top);
    if (above && is_full_heading(layout_, names_in(*above))) {
      const bool may_be_names = !is_comment(rows_[*above]) && rows_[*above].size() >= rows_[top].size();
      return may_be_names || !labels_columns(top) ? *above : top;
    }
    return options_.header.value_or(false) || cannot_be_values(top) ? top : above;
  }

  // Units stand under the names, so the upper row wins a tie, unless it repeats its cells more. A comment that holds
  // the names is the last one.
  std::optional<size_t> fullest_above(size_t top) const {
    enum Standing { none, has_numbers, title, comment, plain };
    std::optional<size_t> best;
    std::tuple<Standing, size_t, size_t> best_rank(none, 0, 0);
    for (size_t row = top; row-- > 0;) {
      const Cells cells = names_in(row);
      const bool is_setting = tally(layout_, cells).numbers > 0;
      if (std::get<Standing>(best_rank) == plain && (is_setting || lines_[row] + 1 < lines_[row + 1])) break;
      const size_t fullness = std::min(filled(cells), layout_.width);
      const bool is_title =
          fullness + 1 < layout_.width || fullness == 1 || (separator_ == ' ' && cells.size() > layout_.width);
      const bool is_marked = is_comment(rows_[row]);
      const std::tuple rank(is_setting  ? has_numbers
                            : is_title  ? title
                            : is_marked ? comment
                                        : plain,
                            fullness, std::min(std::set(cells.begin(), cells.end()).size(), fullness));
      if (2 * fullness < layout_.width || (is_marked && is_title)) continue;
      if (rank > best_rank || (rank == best_rank && std::get<Standing>(rank) == plain)) {
        best = row;
        best_rank = rank;
      }
    }
    return best;
  }

  bool cannot_be_values(size_t row) const {
    if (is_all_text_) return !has_level(layout_, rows_[row]);
    return tally(layout_, rows_[row]).words > 0 || counts_columns(rows_[row]) || is_a_scale(row);
  }

  // Words that their columns never hold again, beside 1 for a pure number.
  bool holds_units(size_t row) const {
    const Cells& cells = rows_[row];
    for (size_t j = 0; j < cells.size(); ++j) {
      const auto repeats = [&](const Cells& below) {
        return j < below.size() && below[j] == cells[j] && below != cells;
      };
      const Kind kind = kind_of(cells[j], options_.missing);
      if (kind == Kind::number ? cells[j] != "1"
                               : kind == Kind::word && std::any_of(rows_.begin() + row, rows_.end(), repeats))
        return false;
    }
    return tally(layout_, cells).words > 0;
  }

  // Numbers that are no data even under a line of words: years or a scale, unless the next row is like them.
  bool labels_columns(size_t row) const {
    if (row + 1 == rows_.size()) return false;
    const bool holds_years = counts_columns(rows_[row]) && *std::ranges::find_if(rows_[row], is_number) != "0";
    return holds_years ? !counts_columns(rows_[row + 1]) : is_a_scale(row) && !is_a_scale(row + 1);
  }

  // 0, 1, 2, ... as pandas writes for a table without names, or successive years.
  static bool counts_columns(const Cells& cells) {
    const auto first = std::ranges::find_if(cells, is_number);
    if (cells.end() - first < 3) return false;
    double next = parse_number(*first, '.').value_or(-1);
    const bool counts = next == 0 && first - cells.begin() <= (cells[0].empty() ? 1 : 0);
    if (!counts && (next < 1900 || next > 2100)) return false;
    return std::all_of(first, cells.end(), [&](std::string_view cell) { return cell == std::to_string(int(next++)); });
  }

  // Such as wavelengths: they rise or fall throughout, and each is further from its column than that is wide. Two
  // numbers always rise or fall, so they must be much further.
  bool is_a_scale(size_t row) const {
    const double widths = std::ranges::count_if(rows_[row], is_number) > 2 ? 1 : 10;
    constexpr size_t fewest_values = 4;
    Vector names;
    for (size_t j = 0; j < rows_[row].size(); ++j) {
      const std::optional<double> name = any_number(rows_[row][j]);
      if (!name) continue;
      if (options_.missing.is_code(*name)) return false;
      Vector values;
      for (size_t below = row + 1; below < rows_.size(); ++below) {
        if (j >= rows_[below].size() || rows_[below] == rows_[row]) continue;
        const std::optional<double> value = any_number(rows_[below][j]);
        if (value && !options_.missing.is_code(*value)) values.push_back(*value);
      }
      if (values.size() < fewest_values) return false;
      const auto [low, high] = std::ranges::minmax(values);
      if (std::max(low - *name, *name - high) <= widths * (high - low)) return false;
      names.push_back(*name);
    }
    return names.size() > 1 && (std::ranges::adjacent_find(names, std::greater_equal()) == names.end() ||
                                std::ranges::adjacent_find(names, std::less_equal()) == names.end());
  }

  void describe(std::optional<size_t> header, size_t first) {
    layout_.first_line = lines_[first];
    for (size_t row = 0; row < first; ++row) {
      // A header such as 0, 1, 2 could come again as a row of data.
      const bool is_like_data = row == header ? rows_[row][0] == "0" : fits(row);
      if (!is_like_data) layout_.headings.push_back(rows_[row]);
      if (row != header && ((header && row > *header) || (fits(row) && !is_all_text_)))
        layout_.skipped_lines.push_back(lines_[row]);
    }
    if (!header) return;
    layout_.header = names_in(*header);
    layout_.header_line = lines_[*header];
  }

  std::string_view text_;
  const CsvOptions& options_;
  char separator_;
  std::set<std::string> expected_;
  std::vector<Cells> rows_;
  std::vector<size_t> lines_;
  bool is_all_text_ = false;
  CsvLayout layout_;
};

}  // namespace

CsvLayout::Role CsvLayout::role(const Cells& cells, bool follows_blank_line) const {
  if (std::ranges::find(headings, cells) != headings.end()) return Role::note;
  if (is_comment(cells) && (!is_text[0] || (cells[0].starts_with("# ") && cells.size() < width))) return Role::note;
  // Most rows show a number at one end.
  for (const size_t j : {size_t{0}, cells.size() - 1}) {
    if ((j >= is_text.size() || !is_text[j]) && is_number(cells[j])) return Role::data;
  }
  const Tally found = tally(*this, cells);
  if (found.numbers > 0 || (found.words == 0 && cells.size() > 1) || has_level(*this, cells)) return Role::data;
  if (!is_full_heading(*this, cells)) return Role::note;
  if (are_alike(cells, header)) return Role::note;
  const bool shares_a_name = std::ranges::find_first_of(cells, header, same_name) != cells.end();
  return follows_blank_line || shares_a_name ? Role::other_header : Role::note;
}

CsvLayout find_layout(std::string_view text, char separator, const CsvOptions& options) {
  return Finder(text, separator, options).find();
}

}  // namespace sgdcast
