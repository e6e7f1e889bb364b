#include "core/names.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <numeric>
#include <utility>

namespace sgdcast {
namespace {

using std::size_t;

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t change = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j])) ? 0 : 1;
      diagonal = std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + change}));
    }
  }
  return row.back();
}

}  // namespace

std::string listed(const std::vector<std::string>& names, std::string_view last_separator) {
  constexpr size_t most = 24;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) {
    if (i > 0) text += i + 1 == names.size() ? last_separator : ", ";
    text += printable(names[i]);
  }
  return names.size() > most ? text + " and " + std::to_string(names.size() - most) + " more" : text;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names) {
  wrong = wrong.substr(0, 100);
  std::string best;
  size_t least = std::max<size_t>(2, wrong.size() / 2) + 1;
  for (const std::string& name : names) {
    size_t distance = edit_distance(wrong, std::string_view(name).substr(0, 100));
    if (wrong.size() > 2 && name.find(wrong) != std::string::npos) distance = std::min<size_t>(distance, 2);
    if (distance < least && distance < std::max(name.size(), wrong.size())) {
      least = distance;
      best = name;
    }
  }
  return best.empty() ? "" : " Did you mean " + printable(best) + "?";
}

std::string printable(std::string_view text, size_t longest) {
  size_t length = std::min(text.size(), longest);
  while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80) --length;
  std::string safe(text.substr(0, length));
  std::ranges::replace_if(safe, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  return length < text.size() ? safe + "..." : safe;
}

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return {};
  unsigned code = lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0U) != 0x80) return {};
    code = code << 6U | (byte & 0x3FU);
  }
  constexpr std::array least{0x80U, 0x800U, 0x10000U};
  if (code < least[length - 2] || (code >= 0xD800 && code < 0xE000) || code > 0x10FFFF) return {};
  return {code, length};
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t length = first_character(text).length;
    valid += length > 0 ? text.substr(0, length) : "\ufffd";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

}  // namespace sgdcast
