#pragma once

#include <optional>
#include <string_view>

// One cell of a CSV file as a number. Cells come trimmed.
namespace sgdcast {

/// Empty, or one of the usual marks for "no value": NA, N/A, NaN, null, ?, -, #N/A and so on.
bool is_missing(std::string_view cell);
/// Among words, None, nil and a minus sign are classes like any other.
bool is_missing_label(std::string_view cell);

/// A finite number with `decimal` ('.' or ',') as its decimal mark. It may have thousands separators, a currency sign,
/// a typographic minus or accountants' brackets; a percentage is divided by 100.
std::optional<double> parse_number(std::string_view cell, char decimal);

/// With either decimal mark.
inline bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

}  // namespace sgdcast
