#include "problem/section.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/names.hpp"
#include "formula/program.hpp"
#include "linear/covariance.hpp"

namespace sgdcast {
namespace {

using Kind = Node::Kind;
constexpr size_t max_covariance_size = 2000;

std::string shown(const Node& node) { return printable(write_toml_value(node), 60); }

}  // namespace

bool Range::holds(double value) const {
  return std::isfinite(value) && (excludes_low ? value > low : value >= low) && value <= high &&
         (!whole || value == std::floor(value));
}

std::string Range::description() const {
  std::string text = whole ? "a whole number" : "a finite number";
  if (low > -inf) text += fmt::format(" {} {:.10g}", excludes_low ? "above" : high < inf ? "from" : "of at least", low);
  if (high < inf) text += fmt::format(" {} {:.10g}", low > -inf && !excludes_low ? "to" : "up to", high);
  return text;
}

Section Section::table(std::string_view key) const {
  if (has(key) && !has(key, Kind::table))
    fail(key, fmt::format("it must be a table of keys, not {}", shown(*peek(key))));
  if (has(key) && resolved_->find(path_of(key)) == nullptr) record(key, Node());
  return {*root_, *resolved_, path_of(key)};
}

void Section::for_each_item(std::string_view key, const std::function<void(const Section&)>& read) const {
  for (const Node& item : take(key).items) {
    Node alone;
    Node unused;
    alone.put(path_of(key), item);
    read({alone, unused, path_});
  }
}

Names Section::keys() const {
  Names keys;
  if (const Node* node = path_.empty() ? root_ : root_->find(path_)) {
    for (const Node& item : node->items) keys.push_back(item.key);
  }
  return keys;
}

void Section::allow(const Names& keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    fail(key.empty() ? "\"\"" : key, fmt::format("unknown {}.{} Allowed here: {}.", path_.empty() ? "table" : "key",
                                                 suggestion(key, keys), listed(keys, ", ")));
  }
}

std::string Section::one_of(const Names& keys) const {
  std::string found;
  for (const std::string& key : keys) {
    if (!has(key)) continue;
    if (!found.empty()) fail(key, fmt::format("give only one of {}; {} is given too", listed(keys), found));
    found = key;
  }
  return found;
}

const Node& Section::take(std::string_view key) const {
  const Node* node = peek(key);
  if (node == nullptr) fail(key, fmt::format("this key is missing; add it to [{}]", path_.substr(0, path_.find('.'))));
  record(key, *node);
  return *node;
}

double Section::number_of(std::string_view key, const Node& node, Range range, bool any_value) const {
  if (node.kind != Kind::number && node.kind != Kind::text)
    fail(key, fmt::format("it must be {}, not {}", range.description(), shown(node)));
  const double value = node.kind == Kind::number ? node.number : formula_of(key, node, {}).node().value;
  if (!any_value && !range.holds(value)) fail(key, fmt::format("it must be {}, not {}", range.description(), value));
  return value;
}

double Section::number(std::string_view key, Range range, std::optional<double> fallback) const {
  if (has(key) || !fallback) return number_of(key, take(key), range);
  record(key, Node::of(*fallback));
  return *fallback;
}

bool Section::flag(std::string_view key, bool fallback) const {
  if (has(key) && !has(key, Kind::flag))
    fail(key, fmt::format("it must be true or false, without quotes, not {}", shown(*peek(key))));
  const bool value = has(key) ? peek(key)->number != 0 : fallback;
  record(key, Node::of_flag(value));
  return value;
}

std::string Section::text(std::string_view key) const {
  const Node& node = take(key);
  if (node.kind != Kind::text) fail(key, fmt::format("it must be text in quotes, not {}", shown(node)));
  return node.text;
}

size_t Section::choice(std::string_view key, const Names& words, std::optional<size_t> fallback) const {
  if (!has(key)) {
    if (!fallback) fail(key, fmt::format("this key is missing; it may be {}", listed(words)));
    record(key, Node::of(words[*fallback]));
    return *fallback;
  }
  const Node& node = take(key);
  const auto found = std::ranges::find(words, node.text);
  if (found == words.end())
    fail(key, fmt::format("it may be {}, not {}.{}", listed(words), shown(node), suggestion(node.text, words)));
  return found - words.begin();
}

std::span<const Node> Section::items(std::string_view key, size_t length) const {
  const Node& node = take(key);
  const std::span<const Node> all = node.kind == Kind::list ? std::span(node.items) : std::span(&node, 1);
  if (all.empty()) fail(key, "the list is empty");
  if (length > 0 && all.size() != length)
    fail(key, fmt::format("it needs {} value{}, but has {}", length, length > 1 ? "s" : "", all.size()));
  return all;
}

Vector Section::numbers(std::string_view key, Range range, size_t length) const {
  Vector values;
  for (const Node& item : items(key, length)) values.push_back(number_of(key, item, range));
  return values;
}

Names Section::texts(std::string_view key) const {
  Names values;
  for (const Node& item : items(key, 0)) {
    if (item.kind != Kind::text)
      fail(key, fmt::format("it must be a list of texts in quotes, but holds {}", shown(item)));
    values.push_back(item.text);
  }
  return values;
}

Matrix Section::matrix(std::string_view key, size_t rows, size_t columns) const {
  const bool is_data = path_of(key).find("data") != std::string::npos;  // There NaN is a missing value.
  Matrix matrix;
  if (has(key, Kind::matrix)) {
    matrix = *take(key).matrix;
    if (matrix.empty() || (!is_data && !all_finite(matrix.values))) fail(key, "it must hold finite numbers");
  } else {
    for (const Node& row : items(key, 0)) {
      if (row.kind != Kind::list || row.items.empty()) fail(key, "it must be a list of rows, such as [[1, 0], [0, 1]]");
      if (matrix.rows++ == 0) matrix.columns = row.items.size();
      if (row.items.size() != matrix.columns)
        fail(key, fmt::format("row {} has {} values, but row 1 has {}", matrix.rows, row.items.size(), matrix.columns));
      for (const Node& item : row.items) matrix.values.push_back(number_of(key, item, {}, is_data));
    }
  }
  if ((rows > 0 && matrix.rows != rows) || (columns > 0 && matrix.columns != columns)) {
    fail(key, fmt::format("it must be {} x {}, but is {} x {}", rows > 0 ? rows : matrix.rows, columns, matrix.rows,
                          matrix.columns));
  }
  return matrix;
}

Matrix Section::covariance(std::string_view key, size_t size) const {
  Matrix a = matrix(key, size, size);
  if (a.rows != a.columns) fail(key, fmt::format("it must be square, but is {} x {}", a.rows, a.columns));
  if (a.rows > max_covariance_size) fail(key, fmt::format("it may have {} rows", max_covariance_size));
  if (!is_symmetric(a)) fail(key, "it must be symmetric");
  if (max_abs(a.values) > 1e100) fail(key, "its entries must be below 1e100");
  const std::optional<Matrix> meant = as_covariance(a);
  if (!meant) fail(key, "it must be positive semidefinite, but has a negative eigenvalue");
  return *meant;
}

Formula Section::formula_of(std::string_view key, const Node& node, const Scope& scope, const Summer& summer) const {
  if (node.kind == Kind::number) return number_of(key, node, {});
  if (node.kind != Kind::text)
    fail(key, fmt::format("it must be a number or a formula in quotes, not {}", shown(node)));
  try {
    return parse_formula(node.text, scope, summer);
  } catch (const InputError& error) {
    fail(key, error.what());
  }
}

std::vector<Formula> Section::formulas(std::string_view key, const Scope& scope, size_t length,
                                       const Summer& summer) const {
  std::vector<Formula> all;
  for (const Node& item : items(key, length)) all.push_back(formula_of(key, item, scope, summer));
  return all;
}

Vector Section::per_component(std::string_view key, size_t length, Range range) const {
  if (has(key, Kind::list)) return numbers(key, range, length);
  Vector indices(length);
  std::iota(indices.begin(), indices.end(), 1);
  Vector values = evaluate(formula(key, scope_of({"i"})), indices);
  for (size_t i = 0; i < length; ++i) {
    if (!range.holds(values[i]))
      fail(key, fmt::format("it gives {} at i = {}, but must be {}", values[i], i + 1, range.description()));
  }
  return values;
}

Law Section::law(std::string_view key) const {
  if (!has(key, Kind::table)) fail(key, R"(it must be a law, such as { law = "uniform", low = -1, high = 1 })");
  const Section law = table(key);
  const auto kind = static_cast<Law::Kind>(law.choice("law", {"normal", "uniform", "exponential", "choice"}));
  const Range size{-1e50, 1e50};
  if (kind == Law::Kind::uniform) {
    law.allow({"law", "low", "high"});
    const double low = law.number("low", size);
    return Law::uniform(low, law.number("high", {low, size.high, false, true}));
  }
  if (kind != Law::Kind::choice) {
    law.allow({"law", "mean", "std"});
    return {kind, law.number("mean", size, 0), law.number("std", {0, size.high}, 1)};
  }
  law.allow({"law", "values", "probabilities"});
  const Vector values = law.numbers("values", size);
  if (!law.has("probabilities")) return Law::choice(values, Vector(values.size(), 1));
  const Vector probabilities = law.numbers("probabilities", {0, 1}, values.size());
  if (std::abs(sum(probabilities) - 1) > 1e-6)
    law.fail("probabilities", fmt::format("they must sum to 1, not {:.10g}", sum(probabilities)));
  return Law::choice(values, probabilities);
}

}  // namespace sgdcast
