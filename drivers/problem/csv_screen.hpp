#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace sgdcast {

/// Where some lines begin, in order, found far faster than the text could be read: those that seem to hold a number
/// beyond `largest_value`, or a text not seen before in one of the given columns. It stops at a few thousand of each.
std::vector<std::size_t> suspect_lines(std::string_view bytes, char separator,
                                       std::span<const std::size_t> label_columns);

/// Where about so many evenly spread lines begin.
std::vector<std::size_t> spread_lines(std::string_view bytes, std::size_t count);

/// Those of these lines, which are in order, that are whole rows: no quoted cell runs into or out of them.
std::vector<std::size_t> whole_rows(std::string_view bytes, char separator, std::span<const std::size_t> lines);

}  // namespace sgdcast
