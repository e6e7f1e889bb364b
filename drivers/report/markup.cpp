#include "report/markup.hpp"

#include <algorithm>

#include "core/names.hpp"

namespace sgdcast::report {
namespace {

using std::size_t;

bool continues(unsigned char byte) { return (byte & 0xC0U) == 0x80; }

// The bytes in the first character; 0 if it is not UTF-8, or not allowed in XML.
size_t allowed_length(std::string_view text) {
  const auto [code, length] = first_character(text);
  const bool is_control = (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xA0);
  return is_control || code == 0xFFFE || code == 0xFFFF ? 0 : length;
}

std::string_view entity(std::string_view character) {
  switch (character[0]) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&quot;";
    case '\'':
      return "&#39;";
    default:
      return character;
  }
}

}  // namespace

std::string escaped(std::string_view text, size_t longest) {
  std::string safe;
  for (size_t count = 0; !text.empty() && count < longest; ++count) {
    const size_t length = allowed_length(text);
    safe += length == 0 ? "\uFFFD" : entity(text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? safe : safe + "\u2026";
}

size_t characters(std::string_view text) { return text.size() - std::ranges::count_if(text, continues); }

}  // namespace sgdcast::report
