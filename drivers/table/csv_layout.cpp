#include "table/csv_layout.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <span>
#include <string>

#include "sgdcast/errors.hpp"
#include "table/csv_number.hpp"
#include "table/csv_records.hpp"

namespace sgdcast {
namespace {

using std::size_t;

struct Row {
  size_t line;
  Cells cells;
  bool is_comment = false;  ///< It began with "# ", which is not among its cells.
};

constexpr const char* no_numbers = "no row of numbers was found in its first 300 rows";

Row read_row(const CsvRecords& records, char separator) {
  Row row{records.line(), records.cells()};
  if (separator == ' ' && row.cells[0] == "#" && row.cells.size() > 1) {
    row.cells.erase(row.cells.begin());
    row.is_comment = true;
  } else if (row.cells[0].starts_with("# ")) {
    row.cells[0].remove_prefix(2);
    row.is_comment = true;
  }
  return row;
}

bool is_filled(std::string_view cell) { return !cell.empty(); }
bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }

// How many cells in the numeric columns pass the test.
size_t count_in(const CsvLayout& layout, const Cells& cells, bool (*test)(std::string_view)) {
  size_t total = 0;
  for (size_t j = 0; j < std::min(layout.width, cells.size()); ++j)
    total += layout.numeric[j] && test(cells[j]) ? 1 : 0;
  return total;
}

bool begins_with_word(const Cells& cells, std::initializer_list<std::string_view> words) {
  std::string word(std::ranges::find_if(cells, is_filled)->substr(0, 20));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (word.ends_with(':')) word.pop_back();
  return std::ranges::find(words, word) != words.end();
}

bool is_average(const Cells& cells) { return begins_with_word(cells, {"mean", "average"}); }

// Names that are numbers: 0, 1, 2, ... as pandas writes for a table without names, or successive years.
bool is_numbered_header(const Cells& cells) {
  const auto first = std::ranges::find_if(cells, is_number);
  if (cells.end() - first < 3) return false;
  double next = parse_number(*first, '.').value_or(-1);
  const bool counts = next == 0 && first - cells.begin() <= (cells[0].empty() ? 1 : 0);
  if (!counts && (next < 1900 || next > 2100)) return false;
  return std::all_of(first, cells.end(), [&](std::string_view cell) { return cell == std::to_string(int(next++)); });
}

void find_columns(CsvLayout& layout, std::span<const Row> rows) {
  std::map<size_t, size_t> widths;
  for (const Row& row : rows) {
    if (std::ranges::any_of(row.cells, is_number)) ++widths[row.cells.size()];
  }
  if (widths.empty()) throw InputError(no_numbers);
  for (const auto& [width, count] : widths) {
    if (layout.width == 0 || count >= widths[layout.width]) layout.width = width;
  }
  std::vector<int> votes(layout.width);
  for (const Row& row : rows) {
    if (std::ranges::none_of(row.cells, is_number)) continue;
    for (size_t j = 0; j < std::min(row.cells.size(), layout.width); ++j)
      votes[j] += is_number(row.cells[j]) ? 1 : is_missing(row.cells[j]) ? 0 : -1;
  }
  for (const int vote : votes) layout.numeric.push_back(vote >= 0);
}

size_t find_first_row(const CsvLayout& layout, std::span<const Row> rows, std::optional<bool> header) {
  const auto numbers = [&](size_t i) { return count_in(layout, rows[i].cells, is_number); };
  const auto words = [&](size_t i) { return count_in(layout, rows[i].cells, is_word); };
  const auto is_full = [&](size_t i) { return !rows[i].is_comment && rows[i].cells.size() >= layout.width; };
  size_t first = 0;
  while (first < rows.size() && !(is_full(first) && numbers(first) > words(first))) ++first;
  if (first == rows.size()) throw InputError(no_numbers);

  const bool has_names_above = std::ranges::any_of(rows.first(first), [&](const Row& row) {
    return row.cells.size() + 1 >= layout.width && row.cells.size() > 1 && std::ranges::none_of(row.cells, is_number);
  });
  const bool looks_like_names = words(first) > 0 || is_numbered_header(rows[first].cells);
  if (!has_names_above && header.value_or(looks_like_names)) {
    if (++first == rows.size()) throw InputError(no_numbers);
    return first;
  }
  // The data may begin with rows whose last cells are empty.
  while (first > 0 && !rows[first - 1].is_comment && numbers(first - 1) > 0 && words(first - 1) == 0) --first;
  return first;
}

// The header is the fullest row above the data; the first such, since a row of units may follow it. A title that is as
// full gives itself away by a number, or between spaces by having more words than there are columns.
void find_header(CsvLayout& layout, std::span<const Row> above, char separator, bool allowed) {
  const auto is_title = [&](const Cells& cells) {
    return std::ranges::any_of(cells, is_number) || (separator == ' ' && cells.size() > layout.width);
  };
  size_t fullest = (layout.width + 1) / 2;
  for (const Row& row : above) {
    const bool is_note = row.is_comment && &row != &above.back();
    const size_t filled = std::min<size_t>(std::ranges::count_if(row.cells, is_filled), layout.width);
    const bool wins_tie = layout.header.empty() || (is_title(layout.header) && !is_title(row.cells));
    if (allowed && !is_note && (filled > fullest || (filled == fullest && wins_tie))) {
      layout.header = row.cells;
      fullest = filled;
      layout.skipped_lines.clear();
    } else if (!layout.header.empty() || count_in(layout, row.cells, is_number) > 0) {
      layout.skipped_lines.push_back(row.line);
    }
  }
}

}  // namespace

bool CsvLayout::is_data(const Cells& cells) const {
  if (numeric[0] && (cells[0] == "#" || cells[0].starts_with("# "))) return false;
  if (cells == header && std::ranges::any_of(cells, is_word)) return false;
  if (is_number(cells[0]) && numeric[0]) return true;
  if (!is_number(cells.back()) && count_in(*this, cells, is_number) == 0) return false;
  return !begins_with_word(cells, {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"}) &&
         (has_category_average || !is_average(cells));
}

CsvLayout find_layout(std::string_view text, char separator, std::optional<bool> header) {
  std::vector<Row> rows;
  for (CsvRecords records(text, separator); rows.size() < judged_csv_rows && records.next();)
    rows.push_back(read_row(records, separator));
  if (rows.empty()) throw InputError("the file is empty");
  CsvLayout layout;
  find_columns(layout, rows);
  const size_t first = find_first_row(layout, rows, header);
  layout.first_line = rows[first].line;
  find_header(layout, std::span(rows).first(first), separator, header.value_or(true));
  // A summary stands below the data, so a word with ordinary rows after it is a category.
  const auto average =
      std::find_if(rows.begin() + first, rows.end(), [](const Row& row) { return is_average(row.cells); });
  layout.has_category_average = !layout.numeric[0] && std::count_if(average, rows.end(), [&](const Row& row) {
                                                        return layout.is_data(row.cells);
                                                      }) > 0;
  return layout;
}

}  // namespace sgdcast
