#include "problem/csv_screen.hpp"

#include <cctype>
#include <charconv>
#include <set>
#include <unordered_set>
#include <utility>

#include "problem/csv.hpp"

namespace sgdcast {
namespace {

constexpr size_t most_lines = 3 * max_labels;
constexpr size_t none = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Whether the word about this place is a number that is too large.
bool is_huge(std::string_view bytes, size_t place) {
  const auto belongs = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '+'; };
  const size_t from = place - std::min<size_t>(place, 400);
  const std::string_view near = bytes.substr(from, 800);
  const auto* first = std::find_if_not(near.rend() - (place - from), near.rend(), belongs).base();
  const auto* last = std::find_if_not(first, near.end(), belongs);
  double value = 0;
  return std::from_chars(first + (*first == '+' ? 1 : 0), last, value).ptr == last && value > largest_value;
}

// Such a number has an exponent of two digits, or so many digits that they fill one of these blocks.
void find_huge(std::string_view bytes, std::set<size_t>& lines) {
  constexpr size_t block = 24;
  const auto check = [&](size_t place) {
    if (is_huge(bytes, place)) lines.insert(bytes.rfind('\n', place) + 1);
  };
  for (const char mark : {'e', 'E'}) {
    for (size_t at = bytes.find(mark); at < bytes.size() - 2 && lines.size() < most_lines;
         at = bytes.find(mark, at + 1)) {
      const std::string_view exponent = bytes.substr(at + (bytes[at + 1] == '+' ? 2 : 1), 3);
      if (exponent.size() > 1 && is_digit(exponent[0]) && is_digit(exponent[1]) &&
          (exponent[0] > '2' || (exponent.size() > 2 && is_digit(exponent[2]) && !exponent.starts_with("00"))))
        check(at);
    }
  }
  for (size_t at = 0; at + block <= bytes.size() && lines.size() < most_lines; at += block) {
    unsigned char digits = 0;
    for (size_t k = 0; k < block; ++k) digits += is_digit(bytes[at + k]) ? 1 : 0;
    if (digits == block) check(at);
  }
}

std::string_view raw_cell(std::string_view line, char separator, size_t column) {
  size_t first = 0;
  for (size_t k = 0; k < column && first != none; ++k) {
    first = line.find(separator, first);
    if (first != none) first = separator == ' ' ? line.find_first_not_of(' ', first) : first + 1;
  }
  return first == none ? std::string_view() : line.substr(first, line.find(separator, first) - first);
}

void find_labels(std::string_view bytes, char separator, size_t column, std::set<size_t>& lines) {
  std::unordered_set<std::string_view> seen;
  std::vector<std::string_view> recent(16384);  // Several times faster to ask.
  for (size_t at = 0; at < bytes.size() && seen.size() < most_lines;) {
    const size_t end = std::min(bytes.find('\n', at), bytes.size());
    const std::string_view cell = raw_cell(bytes.substr(at, end - at), separator, column);
    size_t hash = 0;
    for (const unsigned char c : cell) hash = 61 * hash + c;
    if (std::exchange(recent[hash % recent.size()], cell) != cell && seen.insert(cell).second) lines.insert(at);
    at = end + 1;
  }
}

}  // namespace

std::vector<size_t> suspect_lines(std::string_view bytes, char separator, std::span<const size_t> label_columns) {
  std::set<size_t> lines;
  if (bytes.size() > 2) find_huge(bytes, lines);
  for (const size_t column : label_columns) find_labels(bytes, separator, column, lines);
  return {lines.begin(), lines.end()};
}

}  // namespace sgdcast
