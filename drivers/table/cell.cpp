#include "table/cell.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "table/text_file.hpp"

namespace sgdcast {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<double> plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

bool take_front(std::string_view& text, std::initializer_list<std::string_view> marks) {
  const auto* mark = std::ranges::find_if(marks, [&](std::string_view each) { return text.starts_with(each); });
  if (mark != marks.end()) text.remove_prefix(mark->size());
  return mark != marks.end();
}

bool take_back(std::string_view& text, std::initializer_list<std::string_view> marks) {
  const auto* mark = std::ranges::find_if(marks, [&](std::string_view each) { return text.ends_with(each); });
  if (mark != marks.end()) text = trim(text.substr(0, text.size() - mark->size()));
  return mark != marks.end();
}

// Digits in groups of three (or, as in India, of two before the last), then any fraction and exponent.
std::optional<double> grouped_number(std::string_view text, char decimal) {
  std::string digits;
  for (std::size_t group = 0;; ++group) {
    const std::size_t length = std::ranges::find_if_not(text, is_digit) - text.begin();
    digits += text.substr(0, length);
    text.remove_prefix(length);
    const bool goes_on =
        take_front(text, {decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"});
    if (group > 0 && length != 3 && !(goes_on && length == 2)) return std::nullopt;
    if (!goes_on) break;
    if (group == 0 && (length == 0 || length > 3 || digits[0] == '0')) return std::nullopt;
  }
  if (text.starts_with(decimal)) {
    digits += '.';
    text.remove_prefix(1);
  }
  if (digits.empty() || text.find_first_of(".,") != std::string_view::npos) return std::nullopt;
  return plain_number(digits.append(text));
}

// As C libraries print it: nan, -nan(ind), or on older Windows 1.#QNAN, -1.#IND00 and 1.#QNAN0e+000.
bool is_printed_nan(std::string_view lower) {
  take_front(lower, {"-", "+"});
  if (take_front(lower, {"1.#", "1,#"}))
    return take_front(lower, {"qnan", "snan", "ind"}) &&
           (lower.empty() || plain_number("0" + std::string(lower)) == 0.0);
  return lower == "nan" || (lower.starts_with("nan(") && lower.ends_with(')'));
}

}  // namespace

std::string ascii_lower(std::string_view cell) {
  std::string lower(cell);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

bool is_missing(std::string_view cell) {
  if (cell.empty()) return true;
  if (cell.size() > 40) return false;
  const std::string lower = ascii_lower(cell);
  constexpr std::array<std::string_view, 22> marks{
      "na", "n/a", "n.a.",   "null",   "none", "nil", "missing", "<na>",    "\\n",   "?",     "-",
      "--", ".",   "\u2013", "\u2014", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#null!"};
  return std::ranges::find(marks, lower) != marks.end() || is_printed_nan(lower);
}

bool Missing::is_gap(std::string_view cell) const { return is_missing(cell) || std::ranges::count(words, cell) > 0; }

bool Missing::is_code(double value) const { return std::ranges::count(numbers, value) > 0; }

bool Missing::is_no_label(std::string_view cell) const {
  constexpr std::array<std::string_view, 7> labels{"none", "None", "NONE", "nil", "Nil", "NIL", "-"};
  return (is_missing(cell) && std::ranges::count(labels, cell) == 0) || std::ranges::count(words, cell) > 0 ||
         (!numbers.empty() && is_code(any_number(cell).value_or(std::nan(""))));
}

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (decimal == '.' || cell.find('.') == std::string_view::npos) {
    if (const std::optional<double> value = plain_number(cell)) return value;
  }
  if (cell.size() > 400) return std::nullopt;
  if (take_front(cell, {"=\""}) && !take_back(cell, {"\""})) return std::nullopt;
  take_front(cell, {"'"});
  int minus_signs = 0;
  if (take_front(cell, {"("})) {
    if (!take_back(cell, {")"})) return std::nullopt;
    ++minus_signs;
  }
  const std::initializer_list<std::string_view> currencies{"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9"};
  const auto take_sign = [&] {
    minus_signs += !take_front(cell, {"+"}) && take_front(cell, {"-", "\u2212", "\u2013"}) ? 1 : 0;
  };
  take_sign();
  if (take_front(cell, currencies)) {
    cell = trim(cell);
    take_sign();
  }
  take_back(cell, currencies);
  const double divisor = take_back(cell, {"%"}) ? 100 : 1;
  minus_signs += take_back(cell, {"-"}) ? 1 : 0;
  const std::optional<double> value = minus_signs > 1 ? std::nullopt : grouped_number(cell, decimal);
  if (!value) return std::nullopt;
  return (minus_signs == 1 ? -*value : *value) / divisor;
}

}  // namespace sgdcast
