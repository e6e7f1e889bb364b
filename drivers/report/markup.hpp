#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sgdcast::report {

/// Any bytes as text for HTML or XML, inside a tag or a quoted attribute. What XML forbids becomes U+FFFD, and what
/// lies beyond `longest` characters an ellipsis.
std::string escaped(std::string_view text, std::size_t longest = 2000);

/// The count of characters in UTF-8 text.
std::size_t characters(std::string_view text);

}  // namespace sgdcast::report
