#include <fmt/core.h>
#include <toml++/toml.h>

#include "core/names.hpp"
#include "problem/node.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_depth = 8;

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

const char* hint_for(std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (has("\u201c") || has("\u201d") || has("\u2018") || has("\u2019")) return "Use straight quotes.";
  if (has("\u00a0")) return "Replace the non-breaking spaces with plain ones.";
  if (has("\\")) return "Write a Windows path with / or in 'single quotes'.";
  if (has("True") || has("False") || has("TRUE") || has("FALSE")) return "Write true and false in lower case.";
  return "Numbers are written like 0.5 or 1e-3; names and formulas go in quotes.";
}

// toml++ recurses once for each part of a dotted key, without a limit.
void refuse_long_keys(std::string_view text, const std::string& name) {
  size_t dots = 0;
  size_t line = 1;
  char quote = 0;
  for (const char c : text) {
    line += c == '\n' ? 1 : 0;
    if (c == '\n' || (quote == 0 && (c == ',' || c == '='))) dots = 0;
    if (c == '\n' || c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'' || c == '#')) {
      quote = c == '#' ? '\n' : c;
    }
    if (quote == 0 && c == '.' && ++dots > 200)
      throw InputError(fmt::format("{}:{}: no key nests this deep", name, line));
  }
}

}  // namespace

Node parse_toml(std::string_view text, const std::string& name) {
  refuse_long_keys(text, name);
  try {
    return convert(toml::parse(text), name, 0);
  } catch (const toml::parse_error& error) {
    const toml::source_position place = error.source().begin;
    const std::string_view line = line_of(text, place.line);
    throw InputError(fmt::format("{}:{}: {}\n    {}\n    {}^\n{}", name, place.line,
                                 printable(error.description(), 200), printable(line, 120),
                                 std::string(std::clamp<size_t>(place.column, 1, 121) - 1, ' '), hint_for(line)));
  }
}

}  // namespace sgdcast
