#include "sgdcast/advice.hpp"

#include <fmt/format.h>

#include <random>

#include "sgdcast/random.hpp"
#include "sgdcast/report.hpp"
#include "support.hpp"

using namespace sgdcast;
using namespace sgdcast::testing;

namespace {

// y is linear in the features, plus noise. The first feature is 30 times the others, and line 9 has a far second one.
std::string sample_csv(size_t rows, size_t features, double noise) {
  std::mt19937 engine(1);
  const auto uniform = [&] { return engine() / 2147483648.0 - 1; };
  std::string csv;
  for (size_t j = 1; j <= features; ++j) csv += fmt::format("x{},", j);
  csv += "y\n";
  for (size_t line = 2; line < rows + 2; ++line) {
    double y = 1 + noise * uniform();
    for (size_t j = 1; j <= features; ++j) {
      const double x = line == 9 && j == 2 ? 12 : (j == 1 ? 30 : 1) * uniform();
      csv += fmt::format("{},", x);
      y += j == 1 ? x / 3 : 10 * x;
    }
    csv += fmt::format("{}\n", y);
  }
  return csv;
}

}  // namespace

TEST_CASE("advice names one rate on one screen, and the row that limits it") {
  const Scratch scratch;
  const Result result = advise({.data = scratch.write("data.csv", sample_csv(200, 3, 5)), .batch_size = 1}, {1});
  const std::string& text = result.attributes.at("answer");
  CHECK(text.starts_with(fmt::format("Use learning rate {},", scalar(result, "advice", "learning_rate"))));
  CHECK(std::ranges::count(text, '\n') < 25);
  CHECK_MENTIONS(text, "line 9      x2 = 12,");
  CHECK(scalar(result, "advice", "expected_loss") == near(25.0 / 3, 0.3));  // The variance of the noise.
  CHECK(scalar(result, "advice", "max_rate") == scalar(result, "limits", "max_rate") / 2);
  const std::string page = report_html(result);
  for (const char* part : {"<p class=\"lead\">Use learning rate", "Held-out loss against the learning rate",
                           "Loss by epoch", "Rows that limit the rate", "def fit("})
    CHECK_MENTIONS(page, part);
}

TEST_CASE("the problem that an advice writes ends at its forecast") {
  const Scratch scratch;
  AdviceRequest request{.data = scratch.write("data.csv", sample_csv(200, 3, 5)), .steps = 12, .raw = true};
  for (const std::string optimizer : {"sgd", "adam", "adamw"}) {
    request.optimizer = optimizer;
    request.momentum = optimizer == "sgd" ? 0.5 : 0;
    request.weight_decay = 0.5;
    const Result advice = advise(request);
    Problem problem = Problem::from_text(advice.attributes.at("problem"));
    problem.set("question.methods", "['simulation']");
    const double error = values(advice, "confirmation", "test_loss_stderr").back();
    const double loss = 2 * values(run(problem), "simulation", "test_loss").back();
    CHECK_MESSAGE(std::abs(loss - scalar(advice, "advice", "expected_loss")) < 4 * error + 0.01 * loss, optimizer);
  }
}

TEST_CASE("a skewed table is shuffled until its forecast is known, and its range holds new runs") {
  const Scratch scratch;
  Random random(3, 0);
  std::string csv = "a,b,c,y\n";
  for (int row = 0; row < 123; ++row) {
    const std::array x{std::exp(1.5 * random.normal()), std::exp(1.5 * random.normal()), row % 40 == 0 ? 1.0 : 0.0};
    csv += fmt::format("{},{},{},{}\n", x[0], x[1], x[2], x[0] - x[1] + 5 * x[2] + 0.3 * random.normal());
  }
  const Result advice = advise({.data = scratch.write("data.csv", csv), .raw = true});
  Problem problem = Problem::from_text(advice.attributes.at("problem"));
  problem.set("question.methods", "['simulation']");
  const double loss = 2 * values(run(problem), "simulation", "test_loss").back();
  CHECK(scalar(advice, "advice", "expected_loss") == near(loss, 0.03));
  CHECK(values(advice, "advice", "loss_range")[0] < loss);
  CHECK(values(advice, "advice", "loss_range")[1] > loss);
}

TEST_CASE("a raw target far from zero is fitted as well as single precision allows") {
  const Scratch scratch;
  std::string csv = "x,y\n";
  for (int row = 0; row < 500; ++row) csv += fmt::format("{},{}\n", std::sin(row), 1e6 + 10 * std::sin(row));
  CHECK(scalar(advise({.data = scratch.write("data.csv", csv), .raw = true}), "advice", "expected_loss") < 1);
}

TEST_CASE("a perfect fit, pure noise and a file of few rows get advice without undefined numbers") {
  const Scratch scratch;
  for (const std::string& csv : {sample_csv(100, 2, 0), sample_csv(100, 2, 1e6), sample_csv(5, 6, 1)}) {
    const Result result = advise({.data = scratch.write("data.csv", csv)});
    CHECK(scalar(result, "advice", "expected_loss") <= 1.1 * scalar(result, "advice", "baseline_loss"));
    CHECK(result.attributes.at("answer").find("nan") == std::string::npos);
  }
}

TEST_CASE("the target decides the task") {
  const Scratch scratch;
  const auto on = [&](const char* first, const char* second, const std::string& task = "") {
    std::string csv = "x,y\n";
    for (int row = 0; row < 40; ++row) csv += fmt::format("{},{}\n", row * 0.1, row < 20 ? first : second);
    return advise({.data = scratch.write("data.csv", csv), .task = task});
  };
  CHECK(scalar(on("no", "yes"), "advice", "expected_accuracy") > 0.8);
  CHECK(scalar(on("0", "1"), "advice", "baseline_loss") == near(std::log(2), 1e-12));
  CHECK(on("0", "1", "regression").at("advice").attributes.at("task") == "regression");
  CHECK(on("3", "7").warned("doubtful_task"));
  CHECK(on("3", "7", "classification").at("advice").attributes.at("classes") == R"(["3", "7"])");
  CHECK_MENTIONS(refusal([&] { on("yes", "yes"); }), "one class only");
  CHECK_MENTIONS(refusal([&] { on("3", "3"); }), "nothing to learn");
}

TEST_CASE("a loop that the framework lacks, or that cannot be run, is refused by name, and nothing is written") {
  const Scratch scratch;
  scratch.write("data.csv", sample_csv(50, 2, 1));
  scratch.write("few.csv", sample_csv(3, 1, 1));
  scratch.write("classes.csv", "x,y\n1,a\n2,a\n3,a\n4,b\n5,b\n6,b\n");
  for (const auto& [flags, cause] : {std::pair{"data.csv --for sklearn --momentum 0.9", "has no momentum"},
                                     {"data.csv --for sklearn --optimizer adam", "optimizer adam"},
                                     {"data.csv --for sklearn --batch-size 8", "batch size"},
                                     {"data.csv --optimizer adam --momentum 0.9", "no momentum"},
                                     {"data.csv --for jax", "pytorch"},
                                     {"data.csv --epochs 3 --steps 9", "not both"},
                                     {"data.csv --test-fraction 0", "test fraction"},
                                     {"data.csv --epochs 1e9", "fewer epochs"},
                                     {"data.csv --problem data.csv", "also reads"},
                                     {"few.csv", "too few to split"},
                                     {"classes.csv --for sklearn --problem p.toml", "each class against the rest"}}) {
    const Outcome outcome = scratch.shell(std::string("sgdcast advise --code train.py ") + flags);
    CHECK_MESSAGE(outcome.status == 2, flags);
    CHECK_MENTIONS(outcome.error, cause);
  }
  CHECK(scratch.listing() == "classes.csv data.csv few.csv");
}

TEST_CASE("the keys that a message about the data names can be given to advise") {
  const Scratch scratch;
  scratch.write("data.csv", "a;b;y\n1,234;1;2\n2,345;3;1\n3,111;2;5\n1,777;7;3\n2,555;4;9\n");
  CHECK_MENTIONS(scratch.shell("sgdcast advise data.csv").error, "--set");
  const Outcome outcome = scratch.shell("sgdcast advise data.csv --set model.decimal=, --set 'model.features=[\"a\"]'");
  CHECK_MENTIONS(outcome.out, "y from 1 feature;");
  CHECK_MENTIONS(scratch.shell("sgdcast advise data.csv --set rule.momentum=0.5").error, "but not rule.momentum");
}

TEST_CASE("advice that is stopped at any stage comes back interrupted and empty") {
  const Scratch scratch;
  const auto data = scratch.write("data.csv", sample_csv(50, 2, 1));
  for (const std::string_view stop : {"reading", "tuning", "limits"}) {
    CAPTURE(stop);
    const Result result =
        advise({.data = data, .steps = 50}, {1, [&](std::string_view stage, double) { return stage != stop; }});
    CHECK(result.interrupted);
    CHECK(result.groups.empty());
  }
}
