#include "report/markup.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace sgdcast::report {
namespace {

using std::size_t;

bool continues(unsigned char byte) { return (byte & 0xC0U) == 0x80; }

// The bytes in the first character; 0 if it is not UTF-8, or not allowed in XML.
size_t allowed_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if (!continues(byte)) return 0;
    code = code << 6U | (byte & 0x3FU);
  }
  constexpr std::array least{0xA0U, 0x800U, 0x10000U};
  const bool reserved = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  return code < least[length - 2] || reserved ? 0 : length;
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
