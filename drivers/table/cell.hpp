#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// One cell of a CSV file as a number. Cells come trimmed.
namespace sgdcast {

/// Empty, or one of the usual marks for "no value": NA, N/A, NaN, null, ?, -, #N/A and so on.
bool is_missing(std::string_view cell);

/// Those marks, and the user's own.
struct Missing {
  std::vector<std::string> words;
  std::vector<double> numbers;

  bool is_gap(std::string_view cell) const;  ///< For a cell that is no number.
  bool is_code(double value) const;
  /// In a column of text, where None, nil and a minus sign are labels like any other.
  bool is_no_label(std::string_view cell) const;
  bool operator==(const Missing&) const = default;
};

/// A finite number with `decimal` ('.' or ',') as its decimal mark. It may have thousands separators, a currency sign,
/// a typographic minus or accountants' brackets; a percentage is divided by 100.
std::optional<double> parse_number(std::string_view cell, char decimal);

/// With a decimal point, or else a comma.
inline std::optional<double> any_number(std::string_view cell) {
  const std::optional<double> value = parse_number(cell, '.');
  return value ? value : parse_number(cell, ',');
}
inline bool is_number(std::string_view cell) { return any_number(cell).has_value(); }

/// For comparing a cell with a fixed English word.
std::string ascii_lower(std::string_view cell);

}  // namespace sgdcast
