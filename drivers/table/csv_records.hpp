#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sgdcast/errors.hpp"

namespace sgdcast {

using Cells = std::vector<std::string_view>;

constexpr std::size_t max_csv_columns = 5000;
constexpr std::size_t judged_csv_rows = 300;  ///< So many rows decide the separator and the layout.

/// Splits text into records of trimmed cells, passing over empty rows. The separator ' ' stands for any run of spaces
/// and tabs. A quoted cell may hold separators and line ends; a doubled quote inside it stays doubled. Single
/// quotes do the same within a line, where they stand around a whole cell. Two apostrophes in different cells look
/// the same, so they are text if the row then has the width of more of its neighbours.
class CsvRecords {
 public:
  CsvRecords(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// False at the end. Throws InputError for a quote that is never closed, and for too many cells.
  bool next();

  /// Without the empty cells at its end.
  const Cells& cells() const { return cells_; }
  std::size_t line() const { return line_; }  ///< Where the record begins, from 1.
  bool follows_blank_line() const { return follows_blank_line_; }

 private:
  void read_row(bool apostrophes_join);
  bool is_better_apart();
  std::string_view cell(bool apostrophes_join);
  std::size_t closing_apostrophe() const;

  std::string_view text_;
  char separator_;
  std::size_t at_ = 0;
  std::size_t line_ = 0;
  std::size_t next_line_ = 1;
  Cells cells_;
  bool follows_blank_line_ = false;
  std::size_t width_ = 0;   ///< With the empty cells at the end.
  std::size_t joined_ = 0;  ///< The separators between single quotes.
  std::size_t width_above_ = 0;
  std::map<std::size_t, std::size_t> rows_by_width_;  ///< Under either reading, around the first row that has two.
};

/// For a cell that lies in `text`: the quote that opens it, or 0.
char quote_before(std::string_view cell, std::string_view text);
/// Such a cell as its writer meant it, with that quote single where it is doubled.
std::string unescaped(std::string_view cell, std::string_view text);

/// The separator under which the first rows look most like a table of numbers.
char detect_separator(std::string_view text);

}  // namespace sgdcast
