#include "formula/formula.hpp"

#include <optional>
#include <unordered_map>

#include "formula/operations.hpp"

namespace sgdcast {
namespace {

// Visits each shared node once, arguments first. `rule` gets the node and the results for its arguments.
template <class Value, class Rule>
Value fold(const Formula& f, std::unordered_map<const Formula::Node*, Value>& seen, const Rule& rule) {
  if (const auto known = seen.find(&f.node()); known != seen.end()) return known->second;
  std::array<Value, 3> below{};
  for (size_t k = 0; k < arity(f.node().op); ++k) below[k] = fold(f.argument(k), seen, rule);
  return seen.emplace(&f.node(), rule(f, below)).first->second;
}

template <class Value, class Rule>
Value fold(const Formula& f, const Rule& rule) {
  std::unordered_map<const Formula::Node*, Value> seen;
  return fold(f, seen, rule);
}

Formula whole_power(const Formula& base, int exponent) {
  if (exponent < 0) return 1 / whole_power(base, -exponent);
  if (exponent == 0) return 1;
  const Formula half = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

std::optional<Formula> simplified(Op op, const Formula& a, const Formula& b, const Formula& c) {
  switch (op) {
    case Op::negate:
      if (a.node().op == Op::negate) return a.argument(0);
      if (a.node().op == Op::multiply && a.argument(1).node().op == Op::negate) return a.argument(0) * -a.argument(1);
      break;
    case Op::add:
      if (a.is(0)) return b;
      if (b.is(0)) return a;
      break;
    case Op::subtract:
      if (a.is(0)) return -b;
      if (b.is(0)) return a;
      break;
    case Op::multiply:
      if (a.is(0) || b.is(1)) return a;
      if (b.is(0) || a.is(1)) return b;
      if (a.is(-1)) return -b;
      if (b.is(-1)) return -a;
      break;
    case Op::divide:
      if (a.is(0) || b.is(1)) return a;
      if (b.is(2) || b.is(4)) return a * (1 / b.node().value);
      break;
    case Op::power:
      if (b.is(0.5)) return apply(Op::sqrt, a);
      if (const double n = b.node().value; b.is_constant() && n == std::floor(n) && std::abs(n) <= 32) {
        return whole_power(a, static_cast<int>(n));
      }
      break;
    case Op::select:
      if (a.is_constant()) return a.is(0) ? c : b;
      if (b.is_constant() && c.is(b.node().value)) return b;
      break;
    default:
      break;
  }
  return std::nullopt;
}

int degree_of(Op op, const std::array<int, 3>& below) {
  const int highest = std::ranges::max(below);
  if (highest == 0 || highest == Formula::rough) return highest;
  switch (op) {
    case Op::negate:
    case Op::add:
    case Op::subtract:
      return highest;
    case Op::multiply:
      return std::min(below[0] + below[1], Formula::smooth);
    case Op::divide:
      return below[1] == 0 ? below[0] : Formula::smooth;
    case Op::select:
      return below[0] == 0 ? highest : Formula::rough;
    case Op::abs:
    case Op::sign:
    case Op::floor:
    case Op::min:
    case Op::max:
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return Formula::rough;
    default:
      return Formula::smooth;
  }
}

}  // namespace

Formula::Formula(double constant) : node_(std::make_shared<Node>(Node{Op::constant, constant, {}, 1})) {}

Formula Formula::variable(size_t number) {
  return Formula(std::make_shared<Node>(Node{Op::variable, static_cast<double>(number), {}, 1}));
}

Formula apply(Op op, const Formula& a, const Formula& b, const Formula& c) {
  if (a.is_constant() && b.is_constant() && c.is_constant()) {
    return operate(op, a.node().value, b.node().value, c.node().value);
  }
  if (std::optional<Formula> simpler = simplified(op, a, b, c)) return *simpler;
  if (op == Op::multiply && b.is_constant()) return b * a;
  if (op == Op::multiply && a.is_constant() && b.node().op == Op::multiply && b.argument(0).is_constant()) {
    int exponent = 0;  // Scaling by a power of two is exact, so it may be regrouped.
    if (std::abs(std::frexp(a.node().value, &exponent)) == 0.5) return (a * b.argument(0)) * b.argument(1);
  }
  const size_t depth = 1 + std::max({a.node().depth, b.node().depth, c.node().depth});
  return Formula(std::make_shared<Formula::Node>(Formula::Node{op, 0, {a.shared(), b.shared(), c.shared()}, depth}));
}

Formula differentiate(const Formula& f, const std::array<Formula, 3>& d) {
  const Op op = f.node().op;
  const Formula a = f.argument(0);
  const Formula b = f.argument(1);
  switch (op) {
    case Op::negate:
      return -d[0];
    case Op::exp:
      return f * d[0];
    case Op::log:
      return d[0] / a;
    case Op::sqrt:
      return d[0] / (2 * f);
    case Op::abs:
      return apply(Op::sign, a) * d[0];
    case Op::sin:
      return apply(Op::cos, a) * d[0];
    case Op::cos:
      return -apply(Op::sin, a) * d[0];
    case Op::tan:
      return (1 + f * f) * d[0];
    case Op::asin:
    case Op::acos:
      return (op == Op::asin ? d[0] : -d[0]) / apply(Op::sqrt, (1 - a) * (1 + a));
    case Op::atan:
      return d[0] / (1 + a * a);
    case Op::sinh:
      return apply(Op::cosh, a) * d[0];
    case Op::cosh:
      return apply(Op::sinh, a) * d[0];
    case Op::tanh:
      return (1 - f * f) * d[0];
    case Op::erf:
      return 2 * std::numbers::inv_sqrtpi * apply(Op::exp, -(a * a)) * d[0];
    case Op::sigmoid:
      return f * (1 - f) * d[0];
    case Op::add:
      return d[0] + d[1];
    case Op::subtract:
      return d[0] - d[1];
    case Op::multiply:
      return a.shared() == b.shared() ? 2 * (a * d[0]) : d[0] * b + a * d[1];
    case Op::divide:
      return (d[0] - f * d[1]) / b;
    case Op::power:
      return b * apply(Op::power, a, b - 1) * d[0] + f * apply(Op::log, a) * d[1];
    case Op::min:
      return apply(Op::select, apply(Op::less, a, b), d[0], d[1]);
    case Op::max:
      return apply(Op::select, apply(Op::less, b, a), d[0], d[1]);
    case Op::select:
      return apply(Op::select, a, d[1], d[2]);
    default:
      return 0;
  }
}

Formula Formula::derivative(size_t variable) const {
  return fold<Formula>(*this, [&](const Formula& f, const std::array<Formula, 3>& below) -> Formula {
    if (f.node().op == Op::variable) return f.node().value == variable ? 1 : 0;
    if (std::ranges::all_of(below, [](const Formula& d) { return d.is(0); })) return 0;
    return differentiate(f, below);
  });
}

Formula Formula::substitute(std::span<const Formula> replacements) const {
  return fold<Formula>(*this, [&](const Formula& f, const std::array<Formula, 3>& below) {
    if (f.node().op == Op::variable) return replacements[static_cast<size_t>(f.node().value)];
    return f.is_constant() ? f : apply(f.node().op, below[0], below[1], below[2]);
  });
}

int Formula::degree(size_t variable) const {
  return fold<int>(*this, [&](const Formula& f, const std::array<int, 3>& below) {
    if (f.node().op == Op::variable) return f.node().value == variable ? 1 : 0;
    return degree_of(f.node().op, below);
  });
}

}  // namespace sgdcast
