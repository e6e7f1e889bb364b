#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "core/numbers.hpp"

namespace sgdcast {

// clang-format off
enum class Op {
  constant, variable,
  negate, exp, log, sqrt, abs, sign, floor, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, erf, sigmoid,
  add, subtract, multiply, divide, power, min, max, less, less_equal, equal,
  select
};
// clang-format on

constexpr size_t arity(Op op) { return op <= Op::variable ? 0 : op <= Op::sigmoid ? 1 : op <= Op::equal ? 2 : 3; }

/// An immutable expression over numbered variables. Copies share their nodes; constants fold as it is built.
class Formula {
 public:
  struct Node {
    Op op;
    double value;  ///< A constant's value, or a variable's number.
    std::array<std::shared_ptr<const Node>, 3> arguments;
    size_t depth;
  };

  Formula(double constant = 0);  // Implicit, so that formulas mix with numbers.
  explicit Formula(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  static Formula variable(size_t number);

  const Node& node() const { return *node_; }
  const std::shared_ptr<const Node>& shared() const { return node_; }
  Formula argument(size_t k) const { return Formula(node_->arguments[k]); }
  bool is_constant() const { return node_->op == Op::constant; }
  bool is(double constant) const { return is_constant() && node_->value == constant; }

  /// Exact away from jumps and corners; a jump has derivative zero.
  Formula derivative(size_t variable) const;
  /// With variable k replaced by replacements[k].
  Formula substitute(std::span<const Formula> replacements) const;

  static constexpr int smooth = 1'000'000;  ///< Degree of a formula that is smooth but no polynomial.
  static constexpr int rough = 2'000'000;   ///< Degree of one that may have jumps or corners.
  /// Its degree as a polynomial in one variable; 0 if it does not depend on it.
  int degree(size_t variable) const;

 private:
  std::shared_ptr<const Node> node_;
};

Formula apply(Op op, const Formula& a, const Formula& b = {}, const Formula& c = {});
inline Formula operator-(const Formula& a) { return apply(Op::negate, a); }
inline Formula operator+(const Formula& a, const Formula& b) { return apply(Op::add, a, b); }
inline Formula operator-(const Formula& a, const Formula& b) { return apply(Op::subtract, a, b); }
inline Formula operator*(const Formula& a, const Formula& b) { return apply(Op::multiply, a, b); }
inline Formula operator/(const Formula& a, const Formula& b) { return apply(Op::divide, a, b); }

/// The change of f's last operation when its arguments change by `d`.
Formula differentiate(const Formula& f, const std::array<Formula, 3>& d);

constexpr size_t max_formula_length = 10'000;
constexpr size_t max_formula_nesting = 100;

/// What the names in a formula stand for.
using Scope = std::map<std::string, Formula, std::less<>>;

/// The scope in which names[k] is variable k.
Scope scope_of(const std::vector<std::string>& names);

/// True for a name that a formula can use and that is not a keyword or pi. A function's name is the function only
/// before "(".
bool is_free_name(std::string_view name);

/// Gives the meaning of sum(term).
using Summer = std::function<Formula(const Formula& term)>;

/// Throws InputError with a caret under the place. Only with a summer is `sum` a function.
Formula parse_formula(std::string_view text, const Scope& scope, const Summer& summer = {});

}  // namespace sgdcast
