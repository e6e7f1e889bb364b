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

// The next quoted cell that opens at `from` or later, as CsvRecords would see it: the places of its two quotes.
std::pair<size_t, size_t> next_quoted(std::string_view bytes, char separator, size_t from) {
  const auto bounds_cell = [&](size_t at, size_t step) {
    while (at < bytes.size() && bytes[at] != separator && (bytes[at] == ' ' || bytes[at] == '\t')) at += step;
    return at >= bytes.size() || bytes[at] == separator || bytes[at] == '\n' || bytes[at] == '\r';
  };
  for (size_t open = bytes.find('"', from); open != none; open = bytes.find('"', open + 1)) {
    if (!bounds_cell(open - 1, none)) continue;
    size_t close = bytes.find('"', open + 1);
    while (close < bytes.size() - 1 && bytes[close + 1] == '"') close = bytes.find('"', close + 2);
    if (close == none || bounds_cell(close + 1, 1)) return {open, close};
  }
  return {none, none};
}

}  // namespace

std::vector<size_t> spread_lines(std::string_view bytes, size_t count) {
  std::vector<size_t> lines;
  for (size_t at = bytes.find('\n'); at != none && at + 1 < bytes.size();
       at = bytes.find('\n', at + bytes.size() / count + 1))
    lines.push_back(at + 1);
  return lines;
}

std::vector<size_t> whole_rows(std::string_view bytes, char separator, std::span<const size_t> lines) {
  std::vector<size_t> rows;
  auto quoted = next_quoted(bytes, separator, 0);
  const auto is_quoted = [&](size_t place) {
    while (quoted.second < place) quoted = next_quoted(bytes, separator, quoted.second + 1);
    return quoted.first < place;
  };
  for (const size_t line : lines) {
    if (!is_quoted(line) && !is_quoted(std::min(bytes.find('\n', line), bytes.size()))) rows.push_back(line);
  }
  return rows;
}

std::vector<size_t> suspect_lines(std::string_view bytes, char separator, std::span<const size_t> label_columns) {
  std::set<size_t> lines;
  if (bytes.size() > 2) find_huge(bytes, lines);
  for (const size_t column : label_columns) find_labels(bytes, separator, column, lines);
  return {lines.begin(), lines.end()};
}

}  // namespace sgdcast
