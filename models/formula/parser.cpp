// Recursive descent with Python's precedence: or, and, not, comparisons, sums, products, signs, powers.
#include <fmt/format.h>

#include <charconv>
#include <optional>

#include "core/names.hpp"
#include "formula/formula.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_depth = 1500;

constexpr auto functions = std::to_array<std::pair<std::string_view, Op>>({
    {"exp", Op::exp},     {"log", Op::log},         {"sqrt", Op::sqrt}, {"abs", Op::abs},   {"sign", Op::sign},
    {"floor", Op::floor}, {"sin", Op::sin},         {"cos", Op::cos},   {"tan", Op::tan},   {"asin", Op::asin},
    {"acos", Op::acos},   {"atan", Op::atan},       {"sinh", Op::sinh}, {"cosh", Op::cosh}, {"tanh", Op::tanh},
    {"erf", Op::erf},     {"sigmoid", Op::sigmoid}, {"min", Op::min},   {"max", Op::max},   {"if", Op::select},
});

std::optional<Op> function_named(std::string_view name) {
  for (const auto& [known, op] : functions) {
    if (known == name) return op;
  }
  return std::nullopt;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

Formula negation(const Formula& f) { return apply(Op::equal, f, 0); }

Formula truth(const Formula& f) {
  const Op op = f.node().op;
  return op == Op::less || op == Op::less_equal || op == Op::equal ? f : negation(negation(f));
}

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope, const Summer& summer)
      : text_(text), scope_(scope), summer_(summer) {}

  Formula whole() {
    Formula f = disjunction();
    if (peek() != '\0' || at_ < text_.size()) unexpected();
    return f;
  }

 private:
  [[noreturn]] void fail(const std::string& message) const {
    const size_t first = at_ > 60 ? at_ - 40 : 0;  // All that was read is ASCII, so a byte is a column.
    throw InputError(
        fmt::format("{}\n    {}\n    {}^", message, printable(text_.substr(first)), std::string(at_ - first, ' ')));
  }

  [[noreturn]] void unexpected() {
    const char c = peek();
    if (at_ == text_.size()) fail("the formula ends too early");
    if (c == ',') fail("a comma only separates a function's arguments; write decimals with a point, as in 0.5");
    if (c == '=') fail("a formula cannot assign; to compare, write ==");
    if (c == '&' || c == '|' || c == '!') fail("conditions are joined by the words and, or, not");
    if (is_letter(c) || is_digit(c) || c == '(') fail("an operator is missing here; write products with *, as in 2*x");
    if (static_cast<unsigned char>(c) >= 0x80) fail("formulas are plain ASCII; use - * ^ <= >= and pi");
    fail(fmt::format("'{}' is not expected here", printable({&c, 1})));
  }

  char peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  std::string_view word() {
    size_t length = is_letter(peek()) ? 1 : 0;
    while (length > 0 && at_ + length < text_.size() &&
           (is_letter(text_[at_ + length]) || is_digit(text_[at_ + length])))
      ++length;
    return text_.substr(at_, length);
  }

  bool take(std::string_view token) {
    peek();
    const bool found = is_letter(token[0]) ? word() == token : text_.substr(at_).starts_with(token);
    if (found) at_ += token.size();
    return found;
  }

  Formula nested(Formula (Parser::*rule)()) {
    if (++nesting_ > max_formula_nesting) fail(fmt::format("a formula may nest {} levels deep", max_formula_nesting));
    Formula f = (this->*rule)();
    --nesting_;
    return f;
  }

  Formula checked(Formula f) const {
    if (f.node().depth > max_depth) fail(fmt::format("a formula may chain {} operations", max_depth));
    return f;
  }

  Formula disjunction() {
    Formula f = conjunction();
    while (take("or")) f = checked(apply(Op::max, truth(f), truth(conjunction())));
    return f;
  }

  Formula conjunction() {
    Formula f = inversion();
    while (take("and")) f = checked(truth(f) * truth(inversion()));
    return f;
  }

  Formula inversion() { return take("not") ? negation(nested(&Parser::inversion)) : comparison(); }

  Formula comparison() {
    Formula left = terms();
    std::optional<Formula> all;
    while (true) {
      constexpr std::array<std::string_view, 6> signs{"<=", ">=", "==", "!=", "<", ">"};
      const auto* sign = std::ranges::find_if(signs, [&](std::string_view token) { return take(token); });
      if (sign == signs.end()) return all.value_or(left);
      const Formula right = terms();
      const Op op = sign->size() == 1 ? Op::less : *sign == "==" || *sign == "!=" ? Op::equal : Op::less_equal;
      const Formula one = sign->front() == '>' ? apply(op, right, left) : apply(op, left, right);
      all = checked(all.value_or(1) * (*sign == "!=" ? negation(one) : one));
      left = right;
    }
  }

  Formula terms() {
    Formula f = factors();
    for (char c = peek(); c == '+' || c == '-'; c = peek()) {
      ++at_;
      f = checked(apply(c == '+' ? Op::add : Op::subtract, f, factors()));
    }
    return f;
  }

  Formula factors() {
    Formula f = signed_power();
    for (char c = peek(); c == '*' || c == '/'; c = peek()) {
      ++at_;
      const Formula right = signed_power();
      if (c == '/' && right.is(0)) fail("division by zero");
      f = checked(apply(c == '*' ? Op::multiply : Op::divide, f, right));
    }
    return f;
  }

  Formula signed_power() {
    if (take("-")) return -nested(&Parser::signed_power);
    if (take("+")) return nested(&Parser::signed_power);
    Formula base = atom();
    return take("^") || take("**") ? checked(apply(Op::power, base, nested(&Parser::signed_power))) : base;
  }

  Formula atom() {
    if (take("(")) {
      Formula f = nested(&Parser::disjunction);
      close();
      return f;
    }
    if (is_digit(peek()) || peek() == '.') return number();
    const std::string_view name = word();
    if (name.empty()) unexpected();
    const size_t next = text_.find_first_not_of(" \t\r\n", at_ + name.size());
    const bool is_own = scope_.contains(name) && (next == std::string_view::npos || text_[next] != '(');
    if (const std::optional<Op> op = function_named(name); op && !is_own) {
      const std::array<Formula, 3> given = arguments(name, arity(*op));
      return apply(*op, given[0], given[1], given[2]);
    }
    if (summer_ && name == "sum") return summer_(arguments(name, 1)[0]);
    const auto known = scope_.find(name);
    if (known == scope_.end() && name != "pi") unknown(name);
    at_ += name.size();
    return known == scope_.end() ? Formula(pi) : known->second;
  }

  [[noreturn]] void unknown(std::string_view name) const {
    std::vector<std::string> names;
    for (const auto& entry : scope_) names.push_back(entry.first);
    names.emplace_back("pi");
    const std::string allowed = listed(names, " and ");
    for (const auto& entry : functions) names.emplace_back(entry.first);
    fail(fmt::format("unknown name {}; this formula may use {}.{}", printable(name), allowed,
                     suggestion(name == "ln" ? "log" : name, names)));
  }

  Formula number() {
    double value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc()) fail("this is not a number that fits in double precision");
    at_ = end - text_.data();
    return value;
  }

  std::array<Formula, 3> arguments(std::string_view name, size_t count) {
    at_ += name.size();
    if (!take("(")) fail(fmt::format("{0} is a function; write {0}(...)", name));
    std::array<Formula, 3> given;
    for (size_t k = 0; k < count; ++k) {
      if (k > 0 && !take(",")) fail(fmt::format("{} takes {} arguments", name, count));
      given[k] = nested(&Parser::disjunction);
    }
    if (peek() == ',')
      fail(fmt::format("{} takes {} argument{}; write decimals with a point", name, count, count > 1 ? "s" : ""));
    close();
    return given;
  }

  void close() {
    if (take(")")) return;
    if (at_ == text_.size()) fail("a closing bracket is missing");
    unexpected();
  }

  std::string_view text_;
  const Scope& scope_;
  const Summer& summer_;
  size_t at_ = 0;
  size_t nesting_ = 0;
};

}  // namespace

Scope scope_of(const std::vector<std::string>& names) {
  Scope scope;
  for (size_t k = 0; k < names.size(); ++k) scope.emplace(names[k], Formula::variable(k));
  return scope;
}

bool is_free_name(std::string_view name) {
  return !name.empty() && is_letter(name[0]) &&
         std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c); }) && name != "pi" &&
         name != "and" && name != "or" && name != "not";
}

Formula parse_formula(std::string_view text, const Scope& scope, const Summer& summer) {
  if (text.size() > max_formula_length) {
    throw InputError(fmt::format("a formula may have {} characters; this one has {}", max_formula_length, text.size()));
  }
  return Parser(text, scope, summer).whole();
}

}  // namespace sgdcast
