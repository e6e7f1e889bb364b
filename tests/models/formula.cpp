#include <fmt/format.h>

#include "formula/breakpoints.hpp"
#include "formula/enclose.hpp"
#include "formula/taylor.hpp"
#include "sgdcast/random.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

Formula parsed(std::string_view text) { return parse_formula(text, scope_of({"x"})); }
double at(const Formula& formula, double x) { return evaluate(formula, {&x, 1})[0]; }

std::string repeated(std::string_view part, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += part;
  return text;
}

// The text of a random smooth formula, with its value at x from the standard library.
std::pair<std::string, double> random_formula(Random& random, int depth, double x) {
  if (depth == 0) {
    const double constant = random.below(9) / 2.0 - 2;
    return random.below(3) > 0 ? std::pair(std::string("x"), x) : std::pair(fmt::format("({})", constant), constant);
  }
  const auto [f, a] = random_formula(random, depth - 1, x);
  const auto [g, b] = random_formula(random, static_cast<int>(random.below(depth)), x);
  const std::vector<std::pair<const char*, double>> forms{
      {"({0} + {1})", a + b},
      {"({0} - {1})", a - b},
      {"{0} * {1}", a * b},
      {"-{0} * -{1}", a * b},
      {"({0} / (2 + cos({1})))", a / (2 + std::cos(b))},
      {"({0})^2", a * a},
      {"(2 + sin({0}))^-3", std::pow(2 + std::sin(a), -3)},
      {"(asin(sin({0})/2) + acos(tanh({1})/2))", std::asin(std::sin(a) / 2) + std::acos(std::tanh(b) / 2)},
      {"(sinh(atan({0})) / cosh(sin({1})))", std::sinh(std::atan(a)) / std::cosh(std::sin(b))},
      {"(2 + sin({0}))^tanh({1})", std::pow(2 + std::sin(a), std::tanh(b))},
      {"exp(-({0})^2)", std::exp(-a * a)},
      {"log(1 + ({0})**2)", std::log1p(a * a)},
      {"sqrt(1 + ({0})^2)", std::hypot(1, a)},
      {"tan(erf({0}))", std::tan(std::erf(a))},
      {"sigmoid({0})", 1 / (1 + std::exp(-a))}};
  const auto& [form, value] = forms[random.below(forms.size())];
  return {fmt::format(fmt::runtime(form), f, g), value};
}

TEST_CASE("operators bind as in Python") {
  const std::vector<std::pair<std::string, double>> cases{
      {"-x^2", -9},        {"2^x^2", 512},      {"2**-x", 0.125},        {"-2^-x*8", -1},
      {"12/x/2", 2},       {"1-x-1", -3},       {"1 + 2*x", 7},          {"--+x", 3},
      {"0<x<2", 0},        {"0<x<=3!=4", 1},    {"4>x>=3==3", 1},        {"not x>5", 1},
      {"1 or x and 0", 1}, {"not 0 and x", 1},  {"x and -2", 1},         {"0 or -x", 1},
      {"pi", pi},          {".5e1 + 2.", 7},    {"if(x>2, 10, 20)", 10}, {"if(x-3, log(-x), 5)", 5},
      {"floor(-x/2)", -2}, {"sign(x-3)", 0},    {"min(x, 2)", 2},        {"max(abs(-x), 2)", 3},
      {"(-x)^3", -27},     {"(-x)^40/3^40", 1}, {"(x+1)^0.5", 2},        {"\n x\t", 3}};
  for (const auto& [text, value] : cases) {
    INFO(text);
    CHECK(at(parsed(text), 3) == near(value, 1e-15));
  }
}

TEST_CASE("a mistake is named, with a caret under it") {
  struct Case {
    const char* text;
    size_t place;
    const char* remedy;
  };
  for (const Case& each : {Case{"0,5*x", 1, "with a point"},
                           {"x = 1", 2, "=="},
                           {"2x", 1, "2*x"},
                           {"x(1)", 1, "2*x"},
                           {"(x", 2, "closing bracket"},
                           {"x +", 3, "ends too early"},
                           {"", 0, "ends too early"},
                           {"ln(x)", 0, "log"},
                           {"1 + y", 4, "may use x"},
                           {"min(x)", 5, "2 arguments"},
                           {"exp x", 4, "exp(...)"},
                           {"x > 0 && x < 1", 6, "and, or, not"},
                           {"1e999", 0, "double precision"},
                           {"2 \u00d7 x", 2, "ASCII"}}) {
    const std::string message = refusal([&] { parsed(each.text); });
    CHECK_MENTIONS(message, each.remedy);
    CHECK_MESSAGE(message.ends_with("\n    " + std::string(each.place, ' ') + "^"), message);
  }
}

TEST_CASE("formulas are accepted up to their limits and refused past them") {
  CHECK(at(parsed(repeated("(", 100) + "x" + repeated(")", 100)), 3) == 3);
  CHECK(at(parsed("x" + repeated("+x", 1400)).derivative(0), 3) == 1401);
  for (const std::string& text : {repeated("(", 4000), repeated("-", 4000), repeated("x^", 4000),
                                  repeated("not ", 2000), repeated("exp(", 2000)}) {
    CHECK_MENTIONS(refusal([&] { parsed(text + "x"); }), "nest 100 levels");
  }
  CHECK_MENTIONS(refusal([] { parsed("x" + repeated("*x", 4000)); }), "chain");
  CHECK_MENTIONS(refusal([] { parsed(repeated(" ", 10'000) + "x"); }), "10000 characters");
}

TEST_CASE("random formulas have the right value and derivative") {
  Random random(0, 0);
  for (int trial = 0; trial < 400; ++trial) {
    const double x = 2 * random.uniform() - 1;
    const auto [text, value] = random_formula(random, 1 + trial % 5, x);
    INFO(text, " at ", x);
    const Formula f = parsed(text);
    CHECK(std::abs(at(f, x) - value) < 1e-13 * (1 + std::abs(value)));
    const double h = 1e-4;
    const Vector y = evaluate(f, Vector{x - 2 * h, x - h, x + h, x + 2 * h});
    const double slope = (y[0] - 8 * y[1] + 8 * y[2] - y[3]) / (12 * h);
    CHECK(std::abs(at(f.derivative(0), x) - slope) < 1e-9 * (1 + std::abs(slope) + std::abs(value)));
  }
}

TEST_CASE("folding, one point and a batch give the same bits") {
  Random random(1, 0);
  Vector points(131);
  random.fill_normal(points);
  for (int trial = 0; trial < 100; ++trial) {
    const std::string text = random_formula(random, 4, 0).first;
    INFO(text);
    const Formula f = parsed(text);
    const double batched = evaluate(f, points)[trial];
    CHECK(formula_schedule(f)->at(points[trial]) == batched);
    CHECK(f.substitute(std::vector{Formula(points[trial])}).is(batched));
  }
}

TEST_CASE("corners take the derivative of the side they are on") {
  const Formula f = parsed("abs(x) + max(x, 1)^2 + min(2*x, 0) + if(x > 1, x^3, floor(x))").derivative(0);
  CHECK(evaluate(f, Vector{-0.5, 0.5, 2}) == Vector{1, 1, 17});
}

TEST_CASE("the degree tells polynomials, smooth formulas and rough ones apart") {
  CHECK(parsed("(x + 1)^3 * x / 7").degree(0) == 4);
  CHECK(parsed("x^2").degree(1) == 0);
  CHECK(parsed("1 / (1 + x^2)").degree(0) == Formula::smooth);
  CHECK(parsed("exp(abs(x))").degree(0) == Formula::rough);
}

TEST_CASE("every jump and corner is found, however short the pulse") {
  const std::vector<std::pair<std::string, Vector>> cases{{"if(x < 3, 1, 2)", {3}},
                                                          {"5 < x < 5.000001", {5, 5.000001}},
                                                          {"0.5^floor(x/4)", {4, 8}},
                                                          {"min(x/2, 1) * abs(x - 7)", {2, 7}},
                                                          {"sign(sin(x))", {pi, 2 * pi, 3 * pi}},
                                                          {"cos(x) > 0", {pi / 2, 1.5 * pi, 2.5 * pi}},
                                                          {"(x - 4)^2 < 1e-8", {4 - 1e-4, 4 + 1e-4}},
                                                          {"(x - 4)^40 < 1", {3, 5}},
                                                          {"(x - 4)^41 < -1", {3}},
                                                          {"max(1/x, 0.25)", {4}},
                                                          {"(1 < x < x) + min(x, x) + sign(x - x)", {1}},
                                                          {"if(x - 2, 1, 1 + x)", {}},
                                                          {"sin(x) / (1 + x)", {}}};
  for (const auto& [text, expected] : cases) {
    INFO(text);
    CHECK(relative_error(formula_schedule(parsed(text))->breakpoints(0, 10), expected) < 1e-13);
  }
  for (const std::string step : {"tanh", "erf", "sigmoid"}) {
    const Vector ends = formula_schedule(parsed(step + "(1e6 * (x - 6))"))->breakpoints(0, 10);
    CHECK(relative_error(ends, Vector{6, 6}) < 1e-5);
    CHECK(formula_schedule(parsed(step + "(30 * sin(x))"))->breakpoints(0, 1e6).empty());
  }
  const Vector around = formula_schedule(parsed("exp(-1e8 * (x - 6)^2)"))->breakpoints(0, 10);
  CHECK(relative_error(around, Vector{6 - 4e-4, 6 - 1e-4, 6 + 1e-4, 6 + 4e-4}) < 1e-13);
  CHECK_MENTIONS(refusal([] { formula_schedule(parsed("floor(x)"))->breakpoints(0, 1e9); }), "jumps or corners");
}

TEST_CASE("Taylor coefficients are the exact derivatives over their factorials") {
  for (const char* text :
       {"exp(sin(x))/(2 + cos(x))", "tan(x)*sqrt(1 + x^2) - log(2 + x)", "erf(x)*tanh(2*x) + sigmoid(x^2)",
        "(2 + x)^x - abs(x - 1)", "asin(x)*acos(x^2 - x) + atan(3*x)", "sinh(2*x)/cosh(x - 1)"}) {
    Formula f = parse_formula(text, scope_of({"x"}));
    const Vector series = taylor_coefficients(Program({f}), Vector{0.3}, 6);
    for (size_t k = 0; k < series.size(); ++k, f = f.derivative(0))
      CHECK(series[k] * std::tgamma(k + 1.0) == near(evaluate(f, Vector{0.3})[0], 1e-10));
  }
}

TEST_CASE("an enclosure holds every value and every change in time, and closes in on a point") {
  Random random(0, 0);
  for (const char* text :
       {"x*exp(-x^2) - t*x", "sin(3*x)*cos(t)/(2 + x^2)", "if(x < t, x^3, -tanh(t))", "2^(-(x - t)^2)",
        "max(abs(x), sqrt(1 + t^2))*(t > 0.2)", "erf(x) - sigmoid(x*t) + log(3 + x)",
        "asin(x/2.1)*cosh(t) + acos(t/2.1)", "atan(x*t) - sinh(x)"}) {
    CAPTURE(std::string(text));
    const Program program({parse_formula(text, scope_of({"x", "t"}))});
    for (int trial = 0; trial < 200; ++trial) {
      const double width = trial % 2 == 0 ? random.uniform() : 1e-7;
      const Vector corner{3 * random.uniform() - 2, 3 * random.uniform() - 2};
      const Extremes all =
          enclose(program, variables_over({{corner[0], corner[0] + width}}, corner[1], corner[1] + width))[0];
      const double x = corner[0] + width * random.uniform();
      const auto value = [&] { return Evaluator(program).at(Vector{x, corner[1] + width * random.uniform()})[0]; };
      const double first = value();
      CHECK((all.low <= first + 1e-14 && first <= all.high + 1e-14));
      CHECK(std::abs(value() - first) <= all.change + 1e-14);
      CHECK(all.high - all.low < (trial % 2 == 0 ? inf : 1e-5));
    }
  }
}

TEST_CASE("a name of the user's may be that of a function") {
  CHECK(parse_formula("cosh * cosh (0) + cosh", {{"cosh", 3.0}}).is(6));
}

}  // namespace
}  // namespace sgdcast::testing
