#include "support.hpp"

namespace sgdcast::testing {
namespace {

const std::string filter = R"([model]
kind = "lms"
eigenvalues = [0.4, 4.0]

[rule]
learning_rate = 0.1

[question]
kind = "curve"
until = 100
)";

std::string edited(std::string_view from, std::string_view to) {
  std::string text = filter;
  return text.replace(text.find(from), from.size(), to);
}

std::string resolved(std::string_view text) { return Problem::from_text(text).resolved(); }

std::string repeated(std::string_view part, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += part;
  return text;
}

TEST_CASE("a mistake in a problem is given with its line, its key and a remedy") {
  struct Case {
    const char* from;
    const char* to;
    const char* place;
    const char* remedy;
  };
  for (const Case& each : {
           Case{"learning_rate", "learnig_rate", ":6: rule.learnig_rate", "Did you mean learning_rate?"},
           {"[rule]", "[rules]", ":5: rules", "Did you mean rule?"},
           {"\"lms\"", "\"LMS\"", ":2: model.kind", "Did you mean lms?"},
           {"0.1", "0.1\nuntil = 5", ":7: rule.until", "belongs in [question]"},
           {"0.1", "0.1\noutput_rate = 1", ":7: rule.output_rate", "ignored"},
           {"0.1", "-0.1", ":6: rule.learning_rate", "from 0"},
           {"0.1", "nan", ":6: rule.learning_rate", "finite"},
           {"0.1", "\"1 - t/50\"", ":6: rule.learning_rate", "at t = 51"},
           {"0.1", "\"0,1\"", ":6: rule.learning_rate", "with a point"},
           {"learning_rate = 0.1", "", ":5: rule.learning_rate", "missing"},
           {"0.1", "0.1\nmomentum = \"adaptve\"", ":7: rule.momentum", "Did you mean adaptive?"},
           {"100", "100.5", ":10: question.until", "whole number"},
           {"100", "1e13", ":10: question.until", "1e+12"},
           {"100", "100\nmethods = [\"asymptotic\"]", ":11: question.methods", "These can: exact"},
           {"[0.4, 4.0]", "\"1/i\"\ndimension = 1e8", ":4: model.dimension", "10000000"},
           {"eigenvalues = [0.4, 4.0]", "covariance = [[1, 2], [2, 1]]", ":3: model.covariance", "semidefinite"},
           {"0.1", "0,1", ":6:", "like 0.5"},
           {"\"lms\"", "lms", ":2:", "in quotes"},
           {"\"lms\"", "\u201clms\u201d", ":2:", "straight quotes"},
           {"kind = \"lms\"", "kind: lms", ":2:", "key = value"},
           {"kind =", "kind\u00a0=", ":2:", "non-breaking"},
           {"[model]", "```toml\n[model]", ":1:", "backticks"},
           {"[model]", "// mine\n[model]", ":1:", "begins with #"},
           {"0.1", "0.1\nlearning_rate = 0.2", ":7:", "only once"},
           {"0.1", "0.1\nmomentum_ramp = True", ":7:", "lower case"},
           {"0.1", "0.1\nanneal = {\nafter = 5 }", ":7:", "on one line"},
           {"0.1", "0.1\ndata = \"C:\\data\\x.csv\"", ":7:", "Windows path"},
       }) {
    const std::string message = refusal(edited(each.from, each.to));
    CHECK_MENTIONS(message, each.place);
    CHECK_MENTIONS(message, each.remedy);
  }
}

TEST_CASE("a problem reads the same however it was saved or its numbers spelt") {
  std::string windows = "\xef\xbb\xbf";
  for (const char c : filter) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& text : {windows, "# caf\u00e9 . . . . . . . . . . it's\n" + filter, edited("100", "1e2"),
                                  edited("4.0", "4"), edited("0.1", "1e-1"), resolved(filter)}) {
    CHECK(resolved(text) == resolved(filter));
  }
}

TEST_CASE("set overrides, adds and removes keys, and leaves copies alone") {
  const Problem original = Problem::from_text(filter);
  Problem problem = original;
  problem.set("rule.learning_rate", "0.2/t");
  problem.set("rule.anneal.after", "7");
  problem.set("question.until", "");
  problem.set("question.times", "[1, 2]");
  for (const char* line : {"learning_rate = \"0.2/t\"", "after = 7", "times = [1, 2]"}) {
    CHECK_MENTIONS(problem.resolved(), line);
  }
  CHECK(original.resolved() == resolved(filter));
  CHECK_MENTIONS(refusal([&] { problem.set("rule..x", "1"); }), "not a key");
  CHECK_MENTIONS(refusal([&] { problem.set("rule.momentum", ""); }), "no key rule.momentum");
}

TEST_CASE("text that would exhaust the stack or the memory is refused") {
  const std::string key = repeated("a.", 500'000) + "a = 1 }";
  for (const char* start : {"x = { ", R"(x = { b = "\"", )", R"(x = { b = """a"b""", )", "x = { b = '''a'''', "}) {
    CHECK_MENTIONS(refusal(start + key), "nests this deep");
  }
  CHECK_MENTIONS(refusal("x = " + repeated("[", 100'000)), "depth");
  CHECK_MENTIONS(refusal("x = [" + repeated("1,", 4'200'000) + "]"), "4100000 values");
  CHECK_MENTIONS(refusal(std::string(size_t{33} << 20U, ' ')), "32 MB");
}

TEST_CASE("every example is valid, and its resolved form resolves to itself") {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_folder() / "examples")) {
    if (entry.path().extension() != ".toml") continue;
    INFO(entry.path().string());
    const std::string once = Problem::from_file(entry.path()).resolved();
    CHECK(resolved(once) == once);
    ++count;
  }
  CHECK(count >= 3);
}

TEST_CASE("a method that fails names the methods that are left") {
  const std::string lasso = R"toml(
      model = { kind = "custom", state = ["w"], loss = "(e - w)^2/2 + abs(w)", random.e.law = "normal" }
      rule.learning_rate = 0.02
      start.at = 1
      question.kind = "curve"
      question.until = 500
  )toml";
  const std::string remedy = R"(question.methods = ["simulation"])";
  const std::string both = R"(question.methods = ["small_noise", "simulation"])";
  CHECK_THROWS_WITH_AS(answer(lasso + both), doctest::Contains(remedy.c_str()), SolverError);
  CHECK(std::abs(values(answer(lasso + remedy), "simulation", "mean").back()) < 0.01);
}

}  // namespace
}  // namespace sgdcast::testing
