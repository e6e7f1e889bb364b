#include "problem/node.hpp"

#include <fmt/format.h>

#include "core/names.hpp"

namespace sgdcast {
namespace {

constexpr size_t largest_written_matrix = 500'000;

std::pair<std::string_view, std::string_view> split_path(std::string_view path) {
  const size_t dot = path.find('.');
  return {path.substr(0, dot), dot == std::string_view::npos ? "" : path.substr(dot + 1)};
}

std::string toml_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += static_cast<unsigned char>(c) < 0x20 || c == 0x7f ? fmt::format("\\u{:04x}", static_cast<int>(c))
                                                             : std::string(1, c);
  }
  return out + '"';
}

std::string written_matrix(const Matrix& matrix) {
  if (matrix.values.size() > largest_written_matrix)
    return fmt::format("\"<array of {} x {}>\"", matrix.rows, matrix.columns);
  std::string out = "[";
  for (size_t i = 0; i < matrix.values.size(); ++i) {
    out += fmt::format("{}{}", i % matrix.columns != 0 ? ", " : i == 0 ? "[" : "], [", matrix.values[i]);
  }
  return out + (matrix.empty() ? "]" : "]]");
}

}  // namespace

const Node* Node::find(std::string_view path) const {
  const auto [head, rest] = split_path(path);
  const auto found = std::ranges::find(items, head, &Node::key);
  if (kind != Kind::table || found == items.end()) return nullptr;
  return rest.empty() ? &*found : found->find(rest);
}

Node& Node::put(std::string_view path, Node value) {
  if (kind != Kind::table) *this = Node{.key = key};
  const auto [head, rest] = split_path(path);
  auto found = std::ranges::find(items, head, &Node::key);
  if (found == items.end()) found = items.insert(items.end(), Node{.key = std::string(head)});
  if (!rest.empty()) return found->put(rest, std::move(value));
  value.key = head;
  return *found = std::move(value);
}

void Node::erase(std::string_view path) {
  const auto [head, rest] = split_path(path);
  const auto found = std::ranges::find(items, head, &Node::key);
  if (found == items.end()) return;
  rest.empty() ? void(items.erase(found)) : found->erase(rest);
}

std::string write_toml_value(const Node& value) {
  using Kind = Node::Kind;
  if (value.kind == Kind::number) return fmt::format("{}", value.number);
  if (value.kind == Kind::flag) return value.number != 0 ? "true" : "false";
  if (value.kind == Kind::text) return toml_string(value.text);
  if (value.kind == Kind::matrix) return written_matrix(*value.matrix);
  std::string out;
  for (const Node& item : value.items) {
    out += (out.empty() ? "" : ", ") + (value.kind == Kind::table ? item.key + " = " : "") + write_toml_value(item);
  }
  return value.kind == Kind::table ? "{ " + out + " }" : "[" + out + "]";
}

std::string write_toml(const Node& root) {
  std::string out;
  for (const Node& table : root.items) {
    if (table.items.empty()) continue;
    out += fmt::format("{}[{}]\n", out.empty() ? "" : "\n", table.key);
    for (const Node& item : table.items) out += fmt::format("{} = {}\n", item.key, write_toml_value(item));
  }
  return as_utf8(out);
}

InputError ProblemSource::located(const InputError& error) const {
  const std::string& key = error.key();
  if (key.empty()) return error;
  const Node* node = nullptr;
  for (std::string_view path = key; node == nullptr && !path.empty();) {
    node = root.find(path);
    path = path.substr(0, path.rfind('.') == std::string_view::npos ? 0 : path.rfind('.'));
  }
  const std::string place = node != nullptr && node->line > 0 ? fmt::format("{}:{}", name, node->line) : name;
  return {key, fmt::format("{}: {}: {}", place, printable(key), error.what())};
}

}  // namespace sgdcast
