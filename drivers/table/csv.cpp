#include "table/csv.hpp"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/names.hpp"
#include "table/cell.hpp"
#include "table/csv_layout.hpp"
#include "table/csv_records.hpp"
#include "table/csv_totals.hpp"
#include "table/formats.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

// What the cells of one column say about its decimal mark and its kind.
struct Survey {
  size_t numbers = 0;
  size_t words = 0;
  size_t point = 0;  ///< Cells that only a decimal point explains.
  size_t comma = 0;
  std::string_view doubtful;  ///< The first that both marks explain, differently.
  size_t doubtful_line = 0;

  /// Returns the cell's value under a decimal point, or NaN.
  double see(std::string_view cell, size_t line, const Missing& missing, Dialect& dialect) {
    const std::optional<double> by_point = parse_number(cell, '.');
    if (!by_point && missing.is_gap(cell)) {
      dialect.no_number.insert(std::string(cell));
      return std::nan("");
    }
    const bool has_point = std::ranges::count(cell, '.') > 0;
    const bool has_comma = std::ranges::count(cell, ',') > 0;
    const bool settled = by_point && point > 0 && !has_comma;
    const std::optional<double> by_comma = settled || !(has_point || has_comma) ? by_point : parse_number(cell, ',');
    ++(by_point || by_comma ? numbers : words);
    point += by_point && (!by_comma || (settled && has_point)) ? 1 : 0;
    comma += by_comma && !by_point ? 1 : 0;
    if (by_point && by_comma && *by_point != *by_comma && doubtful.empty()) {
      doubtful = cell;
      doubtful_line = line;
    }
    return by_point.value_or(std::nan(""));
  }
};

std::string_view from_line(std::string_view text, size_t line) {
  for (; line > 1 && !text.empty(); --line) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text;
}

class Reader {
 public:
  Reader(std::string_view text, const CsvOptions& options)
      : text_(text),
        options_(options),
        separator_(options.separator != 0 ? options.separator : detect_separator(from_line(text, options.header_line))),
        layout_(find_layout(text, separator_, options)) {}

  DataTable read() && {
    read_rows();
    verdict_ = totals_.judge(table_);
    if (!verdict_.data_lines.empty() || (!table_.lines.empty() && table_.lines.back() > verdict_.end_line)) read_rows();
    if (table_.lines.empty()) throw InputError("it has totals or notes, but no row of data");
    return std::move(table_);
  }

 private:
  void read_rows() {
    surveys_.assign(std::max(layout_.width, layout_.header.size()), {});
    const size_t lines = count_of('\n', text_);
    if (lines * surveys_.size() > max_data_cells) {
      throw InputError(fmt::format("{} lines of {} columns are over the limit of {} cells; use a sample of the rows",
                                   lines, surveys_.size(), max_data_cells));
    }
    table_ = {.skipped_lines = layout_.skipped_lines, .has_header = !layout_.header.empty()};
    table_.dialect = {.separator = separator_, .first_line = layout_.first_line};
    std::vector<Vector> values(surveys_.size());
    for (Vector& column : values) column.reserve(lines + 1);
    for_each_row(true, [&](const Cells& cells, size_t line) {
      table_.lines.push_back(line);
      for (size_t j = 0; j < values.size(); ++j)
        values[j].push_back(j < cells.size() ? surveys_[j].see(cells[j], line, options_.missing, table_.dialect)
                                             : std::nan(""));
    });
    name_columns();
    // A column of plain numbers is now read. The others take a second pass, with what the first has shown.
    std::vector<char> marks(surveys_.size());
    std::vector<size_t> again;
    for (size_t j = 0; j < marks.size(); ++j) {
      marks[j] = table_.columns[j].decimal = decimal_mark(j);
      table_.columns[j].values = std::move(values[j]);
      if (marks[j] == '.' && surveys_[j].words + surveys_[j].comma == 0 && !table_.columns[j].is_text) continue;
      again.push_back(j);
      table_.columns[j].values.clear();
    }
    if (again.empty()) return;
    std::vector<std::unordered_map<std::string_view, size_t>> labels(surveys_.size());
    for_each_row(false, [&](const Cells& cells, size_t line) {
      for (const size_t j : again)
        store(table_.columns[j], j < cells.size() ? cells[j] : "", line, marks[j], labels[j]);
    });
  }

  template <class Visit>
  void for_each_row(bool is_first_pass, Visit visit) {
    Totals known;
    size_t other_header = 0;
    for (CsvRecords records(text_, separator_); records.next();) {
      const Cells& cells = records.cells();
      if (records.line() < layout_.first_line) continue;
      const CsvLayout::Role role = layout_.role(cells, records.follows_blank_line());
      if (role == CsvLayout::Role::other_header && other_header == 0) other_header = records.line();
      const bool is_data = role == CsvLayout::Role::data && records.line() <= verdict_.end_line &&
                           (verdict_.data_lines.contains(records.line()) ||
                            !(is_first_pass ? totals_ : known).take(cells, records.line(), layout_.is_text));
      if (is_data && other_header > 0 && options_.header_line == 0) {
        throw InputError(fmt::format(
            "line {} heads a second table; set model.header to the number of the line that heads the one you mean",
            other_header));
      }
      if (!is_data || other_header > 0) {
        if (is_first_pass) table_.skipped_lines.push_back(records.line());
      } else if (cells.size() > surveys_.size()) {
        throw InputError(
            fmt::format("line {} has {} cells, but the table has {} columns; a decimal comma or a separator inside a "
                        "cell needs quotes",
                        records.line(), cells.size(), surveys_.size()));
      } else {
        visit(cells, records.line());
      }
    }
  }

  void name_columns() {
    Cells header = layout_.header;
    const bool is_short = header.size() + 1 == surveys_.size();
    const bool has_labels = !header.empty() && (is_short || header[0].empty()) && has_quoted_labels();
    if (!header.empty() && is_short && !header[0].empty()) {
      if (!has_labels && !has_row_names()) {
        throw InputError(
            fmt::format("the header has {} names, but line {} has {} cells; name every column, quote any cell with a "
                        "decimal comma, or set model.header = false if that line is a title",
                        header.size(), layout_.first_line, layout_.width));
      }
      header.insert(header.begin(), "");
    } else if (!header.empty() && header.size() + 1 < layout_.width && separator_ == ',') {
      throw InputError(fmt::format(
          "the header has {} names, but line {} has {} cells; with decimal commas, separate the cells by semicolons",
          header.size(), layout_.first_line, layout_.width));
    }
    header.resize(surveys_.size());
    for (size_t j = 0; j < header.size(); ++j) {
      const bool named = !header[j].empty();
      Column& column = table_.columns.emplace_back(Column{
          named ? unescaped(header[j], text_) : fmt::format("column{}", j + 1), named || layout_.header.empty()});
      column.is_text = surveys_[j].words > surveys_[j].numbers || (j == 0 && has_labels);
    }
    for (const std::string& name : options_.text_columns) {
      for (const size_t j : columns_named(table_, name)) table_.columns[j].is_text = true;
    }
  }

  // R writes no name above its row names: text, or distinct whole numbers. Between commas those could also be the first
  // halves of decimal numbers, unless they are quoted or count from 1.
  bool has_row_names() {
    std::unordered_set<std::string_view> seen;
    bool are_distinct = true;
    bool count = true;
    bool are_quoted = true;
    for_each_row(false, [&](const Cells& cells, size_t) {
      const std::string_view name = cells[0];
      are_distinct = are_distinct && !name.empty() && name.find_first_not_of("0123456789") == std::string_view::npos &&
                     seen.insert(name).second;
      count = count && name == std::to_string(seen.size());
      are_quoted = are_quoted && are_distinct && is_quoted(name);
    });
    return (are_distinct && (count || are_quoted || separator_ != ',')) || surveys_[0].words > surveys_[0].numbers;
  }

  // R names a row that was drawn twice "7.1", and tells such names from its numbers by quoting them.
  bool has_quoted_labels() {
    const Survey& first = surveys_[0];
    if (first.numbers == 0 || (first.point + first.words == 0 && first.doubtful.empty())) return false;
    std::unordered_set<std::string_view> seen;
    bool are_labels = true;
    bool has_bare_number = false;
    for_each_row(false, [&](const Cells& cells, size_t) {
      are_labels = are_labels && !cells[0].empty() && is_quoted(cells[0]) && seen.insert(cells[0]).second;
      has_bare_number = has_bare_number || std::ranges::any_of(cells, [&](std::string_view cell) {
                          return is_number(cell) && !is_quoted(cell);
                        });
    });
    return are_labels && has_bare_number;
  }

  bool is_quoted(std::string_view cell) const {
    const std::string_view before(text_.begin(), cell.begin());
    return before.ends_with('"') || before.ends_with('\'');
  }

  char decimal_mark(size_t j) {
    if (options_.decimal != 0 || table_.columns[j].is_text) return options_.decimal;
    const Survey& own = surveys_[j];
    if (own.point + own.comma > 0) return own.comma > own.point ? ',' : '.';
    const auto any = [&](size_t Survey::* mark) {
      return std::ranges::any_of(surveys_,
                                 [&](const Survey& each) { return each.*mark > 0 && each.numbers >= each.words; });
    };
    if (any(&Survey::point) != any(&Survey::comma)) return any(&Survey::comma) ? ',' : '.';
    const bool surely_point =
        separator_ != ';' && !any(&Survey::comma) && own.doubtful.find(',') == std::string_view::npos;
    if (!own.doubtful.empty() && !surely_point) {
      table_.columns[j].fault = fmt::format(
          R"(line {}: {} in column {} may have a decimal mark or a thousands separator; set model.decimal = "." or ",")",
          own.doubtful_line, printable(own.doubtful), printable(table_.columns[j].name));
    }
    return '.';
  }

  void store(Column& column, std::string_view cell, size_t line, char mark,
             std::unordered_map<std::string_view, size_t>& labels) {
    double value = std::nan("");
    if (const auto known = labels.find(cell); known != labels.end()) {
      value = known->second;
    } else if (column.is_text ? options_.missing.is_no_label(cell) : options_.missing.is_gap(cell)) {
      if (column.is_text) table_.dialect.no_text.insert(std::string(cell));
    } else if (column.is_text) {
      value = std::min(labels.size(), max_labels);
      if (labels.size() <= max_labels) {
        labels.emplace(cell, labels.size());
        column.labels.push_back(unescaped(cell, text_));
        if (quote_before(cell, text_) == '\'') table_.dialect.quote = '\'';
      }
    } else if (const std::optional<double> number = parse_number(cell, mark)) {
      value = *number;
    } else if (column.fault.empty()) {
      column.fault = fmt::format(
          "line {}: \"{}\" in column {} is not a finite number{}; correct it, list it in model.missing, name the "
          "column in "
          "model.categorical, or leave it out of model.features",
          line, printable(cell), printable(column.name),
          is_number(cell) ? fmt::format(" with the decimal mark '{}' of the other cells", mark) : "");
    }
    column.values.push_back(value);
  }

  std::string_view text_;
  CsvOptions options_;
  char separator_;
  CsvLayout layout_;
  std::vector<Survey> surveys_;
  Totals totals_;
  Totals::Verdict verdict_;
  DataTable table_;
};

}  // namespace

DataTable parse_csv(std::string text, const CsvOptions& options) {
  text = plain_lines(std::move(text));
  refuse_other_tables(text);
  return Reader(text, options).read();
}

}  // namespace sgdcast
