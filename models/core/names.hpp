#pragma once

#include <string>
#include <string_view>
#include <vector>

// Words for error messages.
namespace sgdcast {

/// "a, b or c", shortened if the list is long.
std::string listed(const std::vector<std::string>& names, std::string_view last_separator = " or ");

/// " Did you mean NAME?" for the nearest of the names, or nothing if none is near.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& names);

/// A user's text, shortened and with control characters replaced, so that it cannot steer a terminal.
std::string printable(std::string_view text, std::size_t longest = 80);

struct Character {
  unsigned code = 0;
  std::size_t length = 0;  ///< In bytes; 0 if they are not UTF-8.
};

/// Of a text that is not empty.
Character first_character(std::string_view text);

/// With U+FFFD for each byte that is not UTF-8, as in a file name from an old system.
std::string as_utf8(std::string_view text);

}  // namespace sgdcast
