#pragma once

#include <functional>
#include <optional>

#include "core/law.hpp"
#include "formula/formula.hpp"
#include "problem/node.hpp"

namespace sgdcast {

using Names = std::vector<std::string>;

/// What a number may be. It is always finite.
struct Range {
  double low = -inf;
  double high = inf;
  bool whole = false;
  bool excludes_low = false;

  static Range positive(double high = inf) { return {0, high, false, true}; }
  static Range count(double low, double high) { return {low, high, true}; }
  bool holds(double value) const;
  std::string description() const;
};

constexpr Range not_negative{0};

/// Reads one table of a problem. Whatever it reads, defaults included, goes into the resolved problem; a key that is
/// missing from there afterwards would have been ignored. Errors are InputErrors that carry the key.
class Section {
 public:
  Section(const Node& root, Node& resolved, std::string path = "")
      : root_(&root), resolved_(&resolved), path_(std::move(path)) {}

  Section table(std::string_view key) const;
  /// Refuses any other key, with the nearest name.
  void allow(const Names& keys) const;
  Names keys() const;

  const Node* peek(std::string_view key) const { return root_->find(path_of(key)); }
  bool has(std::string_view key) const { return peek(key) != nullptr; }
  bool has(std::string_view key, Node::Kind kind) const { return has(key) && peek(key)->kind == kind; }
  bool is(std::string_view key, std::string_view word) const {
    return has(key, Node::Kind::text) && peek(key)->text == word;
  }
  /// Which of these is given; empty if none. Refuses two.
  std::string one_of(const Names& keys) const;

  /// Marks the key as read. Without a fallback it must be there.
  const Node& take(std::string_view key) const;
  void record(std::string_view key, Node value) const { resolved_->put(path_of(key), std::move(value)); }

  double number(std::string_view key, Range range = {}, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key) const;
  /// The index of the word among `words`.
  size_t choice(std::string_view key, const Names& words, std::optional<size_t> fallback = {}) const;
  /// A list, or one number as a list of one. `length` 0 allows any.
  Vector numbers(std::string_view key, Range range = {}, size_t length = 0) const;
  Names texts(std::string_view key) const;
  /// A list of rows. 0 allows any size.
  Matrix matrix(std::string_view key, size_t rows = 0, size_t columns = 0) const;
  /// A symmetric positive semidefinite matrix.
  Matrix covariance(std::string_view key, size_t size = 0) const;
  Formula formula(std::string_view key, const Scope& scope, const Summer& summer = {}) const {
    return formula_of(key, take(key), scope, summer);
  }
  std::vector<Formula> formulas(std::string_view key, const Scope& scope, size_t length = 0,
                                const Summer& summer = {}) const;
  /// A list, one number for all, or a formula in i = 1 ... length.
  Vector per_component(std::string_view key, size_t length, Range range = {}) const;
  Law law(std::string_view key) const;
  /// Passes a copy of this table for each item of a list, in which the key holds that item alone.
  void for_each_item(std::string_view key, const std::function<void(const Section&)>& read) const;

  Formula formula_of(std::string_view key, const Node& node, const Scope& scope, const Summer& summer = {}) const;
  [[noreturn]] void fail(std::string_view key, const std::string& message) const {
    throw InputError(path_of(key), message);
  }

 private:
  std::string path_of(std::string_view key) const {
    return path_.empty() || key.empty() ? path_ + std::string(key) : path_ + "." + std::string(key);
  }
  double number_of(std::string_view key, const Node& node, Range range, bool any_value = false) const;
  std::span<const Node> items(std::string_view key, size_t length) const;

  const Node* root_;
  Node* resolved_;
  std::string path_;
};

}  // namespace sgdcast
