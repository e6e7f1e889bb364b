#include "sgdcast/advice.hpp"

#include <fmt/format.h>

#include <random>

#include "advice/study.hpp"
#include "descent/descent.hpp"
#include "questions/read.hpp"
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

// The text without its line breaks and indents.
std::string prose(const Result& result) {
  std::string text;
  for (const char letter : result.attributes.at("answer")) {
    if (letter != '\n' && letter != ' ') {
      text += letter;
    } else if (!text.ends_with(' ')) {
      text += ' ';
    }
  }
  return text;
}

std::shared_ptr<const LeastSquares> model_of(const std::filesystem::path& data) {
  const Problem problem = Problem::from_text(
      fmt::format("model = {{ kind = 'least_squares', data = '{}', standardize = true }}\nquestion.kind = 'stability'",
                  data.string()));
  return std::static_pointer_cast<const LeastSquares>(read_setup(problem.source()).model.quadratic);
}

}  // namespace

TEST_CASE("advice is stable, confirmed by simulation, and reproduced by the problem that it prints") {
  const Scratch scratch;
  const Result result =
      advise({.data = scratch.write("data.csv", sample_csv(200, 3, 5)), .steps = 300}, {.threads = 1});
  const std::string text = prose(result);
  for (const char* part : {"were standardised", "training loss", "drawn independently", "which confirms this",
                           "line 9 x2 = 12", "to x1 (", "Standardising divides"})
    CHECK_MENTIONS(text, part);
  CHECK(text.find("approximation") == std::string::npos);

  const double limit = scalar(result, "limits", "max_rate");
  CHECK(scalar(result, "limits", "eigenvalue_rule") > 10 * limit);
  CHECK(scalar(result, "limits", "trace_rule") == near(0.5, 1e-9));
  CHECK(values(result, "limits", "limiting_row")[0] == 9);
  CHECK(scalar(result, "recommended", "recommended_rate") <= scalar(result, "spikes", "safe_rate"));
  CHECK(scalar(result, "spikes", "safe_rate") < limit);
  CHECK(std::ranges::is_sorted(values(result, "alternatives", "batch_max_rate")));
  CHECK(standard_errors(result.at("confirmation"), result.at("recommended"), "excess_loss") < 5);
  const std::string best = result.at("recommended").attributes.at("schedule");
  CHECK(values(result, "recommended", "excess_loss").back() == near(scalar(result, best, "objective"), 0.01));

  const std::string& printed = result.attributes.at("answer");
  const Result again = run(Problem::from_text(printed.substr(printed.find("\n# To reproduce"))), {.threads = 2});
  CHECK(again.attributes.at("problem") == result.attributes.at("problem"));
  CHECK(again.groups.size() == 8);
  for (const Group& group : again.groups)
    CHECK(group.at("excess_loss").values == values(result, group.name, "excess_loss"));

  const std::string page = report_html(result);
  for (const char* part : {"advice for data.csv", "with the recommended schedule", "Limits on the learning rate",
                           "Schedules, best first", "Learning rate schedules", "What larger batches buy"})
    CHECK_MENTIONS(page, part);
}

TEST_CASE("raw advice blames the feature scale, and agrees with standardised advice on both scalings") {
  const Scratch scratch;
  AdviceRequest request{.data = scratch.write("data.csv", sample_csv(200, 3, 5)), .steps = 100, .batch_size = 4};
  const Result standardized = advise(request);
  request.raw = true;
  const Result raw = advise(request);
  for (const char* part : {"features are raw", "and so sets the limit", "Standardising would divide", "batch size 4"})
    CHECK_MENTIONS(prose(raw), part);
  CHECK(scalar(raw, "limits", "max_rate") == scalar(standardized, "alternatives", "raw_max_rate"));
  CHECK(scalar(raw, "alternatives", "standardized_max_rate") == scalar(standardized, "limits", "max_rate"));
}

TEST_CASE("the spike watch counts what measuring the loss at every update counts") {
  const Scratch scratch;
  const auto model = model_of(scratch.write("data.csv", sample_csv(200, 3, 5)));
  const advice::Study study{.request = {.steps = 400}, .standardized = model, .effort = {.runs = 64}};
  const Rule rule{.rate = constant_schedule(0.15)};
  const auto process = descent_process(model, rule, {Vector(4)});
  const auto tile = process->start(Random(0, 0));
  const Dataset& data = model->data();
  Vector spiked(64);
  for (int t = 0; t < 400; ++t) {
    tile->advance(t, t + 1);
    const View weights = tile->state();
    for (size_t k = 0; k < 64; ++k) {
      Vector error = multiply(data.inputs, Vector{weights[k], weights[64 + k], weights[128 + k], weights[192 + k]});
      add_scaled(error, -1, data.targets.values);
      if (dot(error, error) > 10 * dot(data.targets.values, data.targets.values)) spiked[k] = 1;
    }
  }
  CHECK(sum(spiked) > 3);
  CHECK(sum(spiked) < 61);
  CHECK(advice::spike_chance(study, rule) == sum(spiked) / 64);
}

TEST_CASE("beyond the exact method's reach the approximation is named") {
  const Scratch scratch;
  const Result result = advise({.data = scratch.write("wide.csv", sample_csv(1500, 70, 5)), .steps = 100});
  CHECK_MENTIONS(prose(result), "Schedules, best first (diagonal approximation)");
  CHECK_MENTIONS(result.attributes.at("problem"), "fidelity = \"diagonal\"");
  CHECK(standard_errors(result.at("confirmation"), result.at("recommended"), "excess_loss") < 5);
}

TEST_CASE("a perfect fit and a file of few rows get advice without undefined numbers") {
  const Scratch scratch;
  for (const std::string& csv : {sample_csv(50, 1, 0), sample_csv(3, 5, 1)}) {
    const Result result = advise({.data = scratch.write("data.csv", csv), .steps = 300});
    CHECK(scalar(result, "recommended", "expected_loss") < 1e-6 * scalar(result, "recommended", "starting_loss"));
    for (const char* word : {" nan", " inf", "-nan"}) CHECK(prose(result).find(word) == std::string::npos);
  }
}

TEST_CASE("a bad request is refused in the user's own terms") {
  const Scratch scratch;
  const auto data = scratch.write("data.csv", sample_csv(20, 2, 1));
  const auto refused = [](const AdviceRequest& request) { return refusal([&] { advise(request); }); };
  CHECK(refused({.data = data, .target = "why"}).starts_with("the data has no column why"));
  CHECK_MENTIONS(refused({.data = scratch.path() / "missing.csv"}), "missing.csv");
  CHECK_MENTIONS(refused({.data = data, .steps = 100.5}), "the number of steps must be");
  CHECK_MENTIONS(refused({.data = data, .batch_size = 0}), "the batch size must be");
  CHECK_MENTIONS(refused({.data = data, .steps = 1e9}), "ask for fewer steps");
  CHECK_MENTIONS(refused({.data = scratch.write("zero.csv", "x,y\n1,0\n2,0\n3,0\n")}), "nothing to learn");
}

TEST_CASE("the keys that a message about the data names can be given to advise") {
  const Scratch scratch;
  scratch.write("data.csv", "a;b;y\n1,234;1;2\n2,345;3;1\n3,111;2;5\n1,777;7;3\n");
  CHECK_MENTIONS(scratch.shell("sgdcast advise data.csv").error, "--set");
  const Outcome outcome =
      scratch.shell("sgdcast advise data.csv --steps 50 --set model.decimal=, --set 'model.features=[\"a\"]'");
  CHECK_MENTIONS(outcome.out, "decimal = \",\"");
  CHECK_MENTIONS(outcome.out, "features = [\"a\"]");
  CHECK_MENTIONS(scratch.shell("sgdcast advise data.csv --set rule.momentum=0.5").error, "but not rule.momentum");
}

TEST_CASE("advice that is stopped at any stage comes back interrupted and empty") {
  const Scratch scratch;
  const auto data = scratch.write("data.csv", sample_csv(50, 2, 1));
  for (const std::string_view stop : {"reading", "limits", "spikes", "alternatives", "optimal", "exact"}) {
    CAPTURE(stop);
    const Result result =
        advise({.data = data, .steps = 50}, {1, [&](std::string_view stage, double) { return stage != stop; }});
    CHECK(result.interrupted);
    CHECK(result.groups.empty());
  }
}
