#pragma once

#include <string>
#include <string_view>
#include <vector>

// Users' names and text, and words for error messages. Text is UTF-8; bytes that are not count as U+FFFD.
namespace sgdcast {

/// "a, b or c", shortened if the list is long.
std::string listed(const std::vector<std::string>& names, std::string_view last_separator = " or ");

/// " Did you mean NAME?" for the nearest of the names, or nothing if none is near.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& names);

/// A user's text, cut to so many characters and with control characters replaced, so that it cannot steer a terminal.
std::string printable(std::string_view text, std::size_t longest = 80);

/// What names are compared by: Unicode's NFKC case folding, with each run of spaces as one, and none at the ends.
std::string folded(std::string_view name);

std::u32string code_points(std::string_view text);
std::string as_utf8(std::u32string_view code_points);
/// Valid, even for a file name from an old system.
std::string as_utf8(std::string_view text);

}  // namespace sgdcast
