#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sgdcast/errors.hpp"

namespace sgdcast {

constexpr std::size_t max_csv_columns = 5000;
constexpr std::size_t judged_csv_rows = 300;  ///< So many rows decide the separator and the layout.

/// Splits text into records of trimmed cells, passing over empty rows. The separator ' ' stands for any run of spaces
/// and tabs. A quoted cell may hold separators and line ends; a doubled quote inside it stays doubled.
class CsvRecords {
 public:
  CsvRecords(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// False at the end. Throws InputError for a quote that is never closed, and for too many cells.
  bool next();

  /// Without the empty cells at its end.
  const std::vector<std::string_view>& cells() const { return cells_; }
  std::size_t line() const { return line_; }  ///< Where the record begins, from 1.

 private:
  std::string_view cell();

  std::string_view text_;
  char separator_;
  std::size_t at_ = 0;
  std::size_t line_ = 0;
  std::size_t next_line_ = 1;
  std::vector<std::string_view> cells_;
};

/// The separator under which the first rows look most like a table of numbers.
char detect_separator(std::string_view text);

}  // namespace sgdcast
