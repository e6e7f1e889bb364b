#include <fmt/format.h>

#include "core/names.hpp"
#include "problem/node.hpp"
#include "sgdcast/sgdcast.hpp"
#include "table/formats.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_problem_bytes = size_t{32} << 20U;

std::shared_ptr<ProblemSource> parse(std::string_view text, const std::string& name,
                                     const std::filesystem::path& folder) {
  return std::make_shared<ProblemSource>(
      ProblemSource{parse_toml(text, name), name, std::filesystem::absolute(folder.empty() ? "." : folder)});
}

void forget_lines(Node& node) {
  node.line = 0;
  for (Node& item : node.items) forget_lines(item);
}

Node parse_value(std::string_view key, std::string_view text) {
  try {
    Node table = parse_toml(fmt::format("{} = {}", key.substr(key.rfind('.') + 1), text), printable(key));
    if (table.items.size() != 1) throw InputError("it must be one value");
    forget_lines(table);
    return std::move(table.items[0]);
  } catch (const InputError&) {
    if (text.find_first_of("[{\"'") == 0) throw;
    return Node::of(std::string(text));
  }
}

void check_key(std::string_view key) {
  const auto dots = std::ranges::count(key, '.');
  if (key.empty() || dots > 4 || key.front() == '.' || key.back() == '.' || key.find("..") != std::string_view::npos) {
    throw InputError(fmt::format("\"{}\" is not a key; write table.key, as in rule.learning_rate", printable(key)));
  }
}

}  // namespace

Problem Problem::from_file(const std::filesystem::path& path) {
  const std::string name = printable(path.string(), 300);
  std::string text = read_file(path, max_problem_bytes);
  try {
    text = decode_text(text_bytes(text));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name, error.what()));
  }
  const auto source = parse(text, name, path.parent_path());
  source->file = path;
  return Problem(source);
}

Problem Problem::from_text(std::string_view toml, const std::filesystem::path& folder) {
  if (toml.size() > max_problem_bytes)
    throw InputError(fmt::format("problem: it is larger than the limit of {} MB", max_problem_bytes >> 20U));
  return Problem(parse(toml, "problem", folder));
}

void Problem::set(std::string_view key, std::string_view value) {
  key = trim(key);
  check_key(key);
  auto changed = std::make_shared<ProblemSource>(*source_);
  if (!trim(value).empty()) {
    changed->root.put(key, parse_value(key, trim(value)));
  } else if (changed->root.find(key) != nullptr) {
    changed->root.erase(key);
  } else {
    throw InputError(fmt::format("{} has no key {} to remove", changed->name, printable(key)));
  }
  source_ = std::move(changed);
}

void Problem::set_table(std::string_view key, std::size_t columns, std::vector<double> values) {
  check_key(key);
  if (columns == 0 || values.size() % columns != 0)
    throw InputError(fmt::format("{}: the values do not fill whole rows", printable(key)));
  auto matrix = std::make_shared<Matrix>();
  matrix->rows = values.size() / columns;
  matrix->columns = columns;
  matrix->values = std::move(values);
  auto changed = std::make_shared<ProblemSource>(*source_);
  changed->root.put(key, {.kind = Node::Kind::matrix, .matrix = std::move(matrix)});
  source_ = std::move(changed);
}

}  // namespace sgdcast
