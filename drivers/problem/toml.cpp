#include <fmt/format.h>
#include <toml++/toml.h>

#include <array>

#include "core/names.hpp"
#include "problem/node.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_depth = 8;
constexpr size_t max_values = 4'100'000;  // The largest covariance matrix, in under 2 GB.

Node convert(const toml::node& source, const std::string& name, size_t depth) {
  Node node;
  const size_t line = source.source().begin.line;
  if (depth > max_depth) throw InputError(fmt::format("{}:{}: no key nests this deep", name, line));
  if (const auto* table = source.as_table()) {
    for (const auto& [key, value] : *table) {
      node.items.push_back(convert(value, name, depth + 1));
      node.items.back().key = key.str();
    }
    std::ranges::stable_sort(node.items, {}, &Node::line);
  } else if (const auto* list = source.as_array()) {
    node.kind = Node::Kind::list;
    node.items.reserve(list->size());
    for (const toml::node& item : *list) node.items.push_back(convert(item, name, depth + 1));
  } else if (const auto* whole = source.as_integer()) {
    node = Node::of(static_cast<double>(whole->get()));
  } else if (const auto* real = source.as_floating_point()) {
    node = Node::of(real->get());
  } else if (const auto* flag = source.as_boolean()) {
    node = Node::of_flag(flag->get());
  } else if (const auto* text = source.as_string()) {
    node = Node::of(text->get());
  } else {
    throw InputError(fmt::format("{}:{}: no key takes a date or a time; text needs quotes", name, line));
  }
  node.line = line;
  return node;
}

std::string_view line_of(std::string_view text, size_t line) {
  for (; line > 1 && text.find('\n') != std::string_view::npos; --line) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

const char* hint_for(std::string_view line, std::string_view description) {
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (description.find("redefine") != std::string_view::npos) return "Each table and each key may stand only once.";
  if (line.starts_with("```")) return "Remove the lines of backticks around the problem.";
  if (has("\u201c") || has("\u201d") || has("\u2018") || has("\u2019")) return "Use straight quotes.";
  if (has("\u00a0")) return "Replace the non-breaking spaces with plain ones.";
  if (has("\u2212") || has("\u2013")) return "Write a minus sign as -.";
  if (has("\\")) return "Write a Windows path with / or in 'single quotes'.";
  if (has("True") || has("False") || has("TRUE") || has("FALSE")) return "Write true and false in lower case.";
  if (!has("=") && !has("[") && line.find_first_of(",;\t") != std::string_view::npos)
    return "If this is a data file, give it to sgdcast advise, or name it as model.data in a problem.";
  if (line.find(':') < line.find('=') || line.starts_with("{")) return "A problem is TOML: [table], then key = value.";
  if (line.starts_with("//") || line.starts_with(";") || line.starts_with("%")) return "A comment begins with #.";
  if (description.find("inline table") != std::string_view::npos)
    return "Write { key = value, key = value } on one line.";
  return "Numbers are written like 0.5 or 1e-3; names and formulas go in quotes.";
}

// The place of the last character of the comment or string that begins at `at`.
size_t end_of_quoted(std::string_view text, size_t at) {
  const char quote = text[at];
  if (quote == '#') return std::min(text.find('\n', at), text.size()) - 1;
  const std::string fence(text.substr(at).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  for (at += fence.size(); at < text.size() && !text.substr(at).starts_with(fence); ++at) {
    if (quote == '"' && text[at] == '\\') ++at;
  }
  if (fence.size() == 3) at = text.find_first_not_of(quote, at) - 1;  // The string may itself end in quotes.
  return std::min(at, text.size() - 1);
}

// Parsing millions of values takes seconds, so lists that are far past their own limits are not parsed. These are
// counts of commas and brackets.
size_t longest_list(std::string_view before_equals) {
  constexpr std::array<std::pair<std::string_view, size_t>, 5> lists{{{"covariance", 4'004'001},
                                                                      {"times", 500'000},
                                                                      {"directions", 500'000},
                                                                      {"origin", 100'000},
                                                                      {"regions", 10'000}}};
  const std::string_view key = before_equals.substr(0, before_equals.find_last_not_of(" \t") + 1);
  if (key.ends_with("times") && key.rfind("question") + 1 <= key.rfind("rule") + 1) return max_values;  // A schedule's.
  const auto* found = std::ranges::find_if(lists, [&](const auto& list) { return key.ends_with(list.first); });
  return found == lists.end() ? max_values : found->second;
}

// toml++ recurses once for each part of a dotted key and keeps every value, both without a limit.
void refuse_oversized(std::string_view text, const std::string& name) {
  size_t dots = 0;
  size_t values = 0;
  size_t list_end = max_values;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'' || c == '#') at = end_of_quoted(text, at);
    if (c == '\n' || c == ',' || c == '=') dots = 0;
    dots += c == '.' ? 1 : 0;
    // A table costs about as much as ten numbers, and a long key makes one for each dot.
    const bool is_heading = c == '[' && at > 0 && text[at - 1] == '\n';
    values += is_heading || c == '=' || c == '{' || (c == '.' && dots > 1) ? 10 : c == ',' || c == '[' ? 1 : 0;
    if (c == '=') list_end = std::min(max_values, values + longest_list(text.substr(0, at)));
    if (dots <= max_depth && values <= list_end) continue;
    throw InputError(fmt::format(
        "{}:{}: {}", name, 1 + std::ranges::count(text.substr(0, at), '\n'),
        dots > max_depth ? "no key nests this deep; text needs quotes, and numbers need commas between them"
        : values <= max_values
            ? "this list is longer than its key allows; shorten it, or use a formula"
            : fmt::format("a problem may hold {} values; put data in a CSV file, or use a formula", max_values)));
  }
}

}  // namespace

Node parse_toml(std::string_view text, const std::string& name) {
  const std::string lines = plain_lines(std::string(text));
  refuse_oversized(lines, name);
  try {
    return convert(toml::parse(lines), name, 0);
  } catch (const toml::parse_error& error) {
    const toml::source_position place = error.source().begin;
    const std::string_view line = line_of(lines, place.line);
    throw InputError(fmt::format(
        "{}:{}: {}\n    {}\n    {}^\n{}", name, place.line, printable(error.description(), 200), printable(line, 120),
        std::string(std::clamp<size_t>(place.column, 1, 121) - 1, ' '), hint_for(line, error.description())));
  }
}

}  // namespace sgdcast
