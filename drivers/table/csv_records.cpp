#include "table/csv_records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <map>
#include <tuple>

#include "table/cell.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

using std::size_t;

// Rewards rows of one width, and far more if they hold many numbers and few other cells.
double table_score(std::string_view text, char separator) {
  std::map<size_t, double> by_width;
  CsvRecords records(text, separator);
  for (size_t row = 0; row < judged_csv_rows && records.next(); ++row) {
    const auto& cells = records.cells();
    const double numbers = std::ranges::count_if(cells, is_number);
    if (cells.size() > 1) by_width[cells.size()] += 0.1 + numbers / cells.size();
  }
  double best = 0;
  for (const auto& entry : by_width) best = std::max(best, entry.second);
  return best;
}

// The most rows of one width that hold nothing but numbers and gaps.
size_t numeric_rows(std::string_view text, char separator) {
  std::map<size_t, size_t> by_width;
  size_t most = 0;
  CsvRecords records(text, separator);
  for (size_t row = 0; row < judged_csv_rows && records.next(); ++row) {
    if (std::ranges::all_of(records.cells(), [](std::string_view cell) { return is_missing(cell) || is_number(cell); }))
      most = std::max(most, ++by_width[records.cells().size()]);
  }
  return most;
}

size_t separators_in(std::string_view text, char separator) {
  if (separator != ' ') return std::ranges::count(text, separator);
  size_t runs = 0;
  for (size_t at = 0; (at = text.find_first_of(" \t", at)) != std::string_view::npos; ++runs)
    at = text.find_first_not_of(" \t", at);
  return runs;
}

}  // namespace

// The one that ends the cell which opens here, unless the line ends or another cell opens first.
size_t CsvRecords::closing_apostrophe() const {
  const auto is_bound = [&](char c) { return c == separator_ || c == '\n' || (separator_ == ' ' && c == '\t'); };
  const std::string_view blanks = separator_ == ' ' ? "" : " ";
  for (size_t at = at_; (at = text_.find_first_of("'\n", at + 1)) < text_.size() && text_[at] != '\n';) {
    const size_t after = text_.find_first_not_of(blanks, at + 1);
    if (after == std::string_view::npos || is_bound(text_[after])) return at;
    if (text_[at + 1] == '\'') {
      ++at;
    } else if (is_bound(text_[text_.find_last_not_of(blanks, at - 1)])) {
      break;
    }
  }
  return std::string_view::npos;
}

std::string_view CsvRecords::cell(bool apostrophes_join) {
  const auto is_blank = [&](char c) { return c == ' ' || (c == '\t' && separator_ != '\t'); };
  const auto skip_blanks = [&] {
    while (at_ < text_.size() && is_blank(text_[at_])) ++at_;
  };
  const auto at_end = [&] {
    return at_ == text_.size() || text_[at_] == '\n' || text_[at_] == separator_ ||
           (separator_ == ' ' && text_[at_] == '\t');
  };
  skip_blanks();
  const size_t first = at_;
  if (at_ < text_.size() && text_[at_] == '"') {
    size_t close = text_.find('"', first + 1);
    while (close < text_.size() - 1 && text_[close + 1] == '"') close = text_.find('"', close + 2);
    if (close == std::string_view::npos)
      throw InputError(fmt::format("line {}: a quote is opened and never closed", next_line_));
    const std::string_view inside = text_.substr(first + 1, close - first - 1);
    const size_t line_ends = std::ranges::count(inside, '\n');
    at_ = close + 1;
    if (separator_ != ' ') skip_blanks();
    if (at_end()) {
      next_line_ += line_ends;
      return trim(inside);
    }
    if (line_ends > 0) at_ = first;  // The quote was part of the text.
  } else if (at_ < text_.size() && text_[at_] == '\'') {
    const size_t close = closing_apostrophe();
    const size_t inside =
        close == std::string_view::npos ? 0 : separators_in(text_.substr(first, close - first), separator_);
    if (close != std::string_view::npos && (apostrophes_join || inside == 0)) {
      joined_ += inside;
      at_ = close + 1;
      if (separator_ != ' ') skip_blanks();
      return trim(text_.substr(first + 1, close - first - 1));
    }
  }
  const char other = separator_ == ' ' ? '\t' : separator_;
  at_ = std::find_if(text_.begin() + at_, text_.end(),
                     [&](char c) { return c == separator_ || c == '\n' || c == other; }) -
        text_.begin();
  return trim(text_.substr(first, at_ - first));
}

bool CsvRecords::next() {
  const std::pair start(at_, next_line_);
  width_above_ = width_;
  read_row(true);
  if (joined_ > 0 && is_better_apart()) {
    std::tie(at_, next_line_) = start;
    read_row(false);
  }
  return !cells_.empty();
}

bool CsvRecords::is_better_apart() {
  if (rows_by_width_.empty()) {
    CsvRecords ahead = *this;
    ++rows_by_width_[width_above_];
    for (size_t row = 0; row < judged_csv_rows && !ahead.cells_.empty(); ++row, ahead.read_row(true)) {
      ++rows_by_width_[ahead.width_];
      if (ahead.joined_ > 0) ++rows_by_width_[ahead.width_ + ahead.joined_];
    }
  }
  return rows_by_width_[width_ + joined_] > rows_by_width_[width_];
}

void CsvRecords::read_row(bool apostrophes_join) {
  const size_t first_line = next_line_;
  for (cells_.clear(); cells_.empty() && at_ < text_.size(); ++next_line_) {
    line_ = next_line_;
    joined_ = 0;
    size_t column = 0;
    for (bool more = true; more; ++column) {
      if (const std::string_view value = cell(apostrophes_join); !value.empty()) {
        if (column >= max_csv_columns)
          throw InputError(fmt::format("line {}: a file may have {} columns", line_, max_csv_columns));
        if (cells_.size() < column) cells_.resize(column);
        cells_.push_back(value);
      }
      more = at_ < text_.size() && text_[at_] != '\n';
      at_ = std::min(at_ + 1, text_.size());
    }
    width_ = separator_ == ' ' ? cells_.size() : column;
  }
  follows_blank_line_ = line_ > first_line;
}

char quote_before(std::string_view cell, std::string_view text) {
  if (cell.empty()) return 0;
  std::string_view before(text.begin(), cell.begin());
  before = before.substr(0, before.find_last_not_of(' ') + 1);
  return before.ends_with('"') || before.ends_with('\'') ? before.back() : '\0';
}

std::string unescaped(std::string_view cell, std::string_view text) {
  const std::string doubled(2, quote_before(cell, text));
  std::string meant;
  for (size_t at = 0; at < cell.size(); ++at) {
    meant += cell[at];
    if (cell.substr(at).starts_with(doubled)) ++at;
  }
  return meant;
}

char detect_separator(std::string_view text) {
  if (text.size() > 5 && (text.starts_with("sep=") || text.starts_with("SEP=")) && text[5] == '\n') return text[4];
  char best = ',';
  double best_score = 0;
  std::exception_ptr failure;
  // Commas and spaces also stand inside numbers, so they win only by a margin.
  for (const auto& [separator, weight] : {std::pair('\t', 1.3), {';', 1.3}, {'|', 1.3}, {',', 1.0}, {' ', 0.5}}) {
    try {
      const double score = text.substr(0, 1U << 20U).find(separator) == std::string_view::npos
                               ? 0
                               : weight * table_score(text, separator);
      if (score > best_score) {
        best = separator;
        best_score = score;
      }
    } catch (const InputError&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (best_score == 0 && failure) std::rethrow_exception(failure);
  // Columns lined up by hand mix tabs and spaces.
  if (best == '\t' && !failure && numeric_rows(text, ' ') > numeric_rows(text, '\t')) return ' ';
  return best;
}

}  // namespace sgdcast
