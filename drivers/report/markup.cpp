#include "report/markup.hpp"

#include "core/names.hpp"

namespace sgdcast::report {
namespace {

using std::size_t;

std::u32string markup_for(char32_t c) {
  switch (c) {
    case '&':
      return U"&amp;";
    case '<':
      return U"&lt;";
    case '>':
      return U"&gt;";
    case '"':
      return U"&quot;";
    case '\'':
      return U"&#39;";
    default:
      const bool is_control = (c < 0x20 && c != '\n' && c != '\t') || (c >= 0x7f && c < 0xA0);
      return {is_control || c == 0xFFFE || c == 0xFFFF ? U'\uFFFD' : c};  // XML does not allow those.
  }
}

}  // namespace

std::string escaped(std::string_view text, size_t longest) {
  const std::u32string all = code_points(text);
  std::u32string safe;
  for (const char32_t c : all.substr(0, longest)) safe += markup_for(c);
  return as_utf8(all.size() > longest ? safe + U'\u2026' : safe);
}

size_t characters(std::string_view text) { return code_points(text).size(); }

}  // namespace sgdcast::report
