#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "linear/matrix.hpp"

namespace sgdcast {

/// A TOML value with its place in the file.
struct Node {
  enum class Kind { table, list, number, text, flag, matrix };

  Kind kind = Kind::table;
  double number = 0;  ///< Also a flag.
  std::string text;
  std::vector<Node> items;               ///< Of a list or a table.
  std::shared_ptr<const Matrix> matrix;  ///< A list of rows that was handed over as an array.
  std::string key;                       ///< In the table that holds it.
  size_t line = 0;                       ///< 0 if it was set from outside the file.

  static Node of(double value) { return {Kind::number, value}; }
  static Node of(std::string value) { return {Kind::text, 0, std::move(value)}; }
  static Node of_flag(bool value) { return {Kind::flag, value ? 1.0 : 0.0}; }
  template <class Item>
  static Node list(const std::vector<Item>& values) {
    Node node{Kind::list};
    for (const Item& value : values) node.items.push_back(of(value));
    return node;
  }

  /// Keys are dotted paths.
  const Node* find(std::string_view path) const;
  /// Makes the tables on the way, in place of whatever stood there.
  Node& put(std::string_view path, Node value);
  void erase(std::string_view path);
};

/// Throws InputError, "NAME:LINE: ...".
Node parse_toml(std::string_view text, const std::string& name);
std::string write_toml(const Node& root);
std::string write_toml_value(const Node& value);

class TableFiles;

struct ProblemSource {
  Node root;
  std::string name;  ///< For messages.
  std::filesystem::path folder;
  std::filesystem::path file;          ///< Empty for a problem given as text.
  std::shared_ptr<TableFiles> tables;  ///< If set, it keeps the data files for this problem and its copies.

  /// The error as "FILE:LINE: KEY: message".
  InputError located(const InputError& error) const;
};

}  // namespace sgdcast
