// Passages of the exact chain in a plane under continuous draws.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result relaxing(const std::string& law, const std::string& question, const std::string& rule,
                const std::string& more = "start.at = 0") {
  return answer(fmt::format(
      "model = {{ kind = 'custom', state = ['x', 'y'], update = ['a - x', 'b - y'], random = {{ a = {0}, b = {0} }} "
      "}}\n"
      "question = {{ kind = 'passage', methods = ['exact'], until = 50, {1} }}\nrule = {{ {2} }}\n{3}",
      law, question, rule, more));
}

const char* const normal = "{ law = 'normal' }";

TEST_CASE("a passage to a line at any angle is that of the weight across it") {
  const Result line = answer(
      "model = { kind = 'custom', state = ['x'], update = ['a - x'], random.a.law = 'normal' }\nstart.at = 0\n"
      "question = { kind = 'passage', methods = ['exact'], until = 50, target = 'x > 0.5' }\n"
      "rule.learning_rate = 0.2\ngrid.tolerance = 1e-4");
  for (const char* target : {"target = 'y > 0.5'", "target = '0.6*x - 0.8*y > 0.5'"}) {
    CAPTURE(target);
    const Result plane = relaxing(normal, target, "learning_rate = 0.2");
    CHECK(plane.warnings.empty());
    CHECK(scalar(plane, "exact", "mean_time") == near(scalar(line, "exact", "mean_time"), 1e-3));
    CHECK(values(plane, "exact", "survival").back() == near(values(line, "exact", "survival").back(), 3e-3));
  }
}

// Across any line, each weight's jump is a product of two normal draws.
TEST_CASE("so it is under jumps with a peak, with the same bits on any number of threads") {
  const auto peaked = [](const std::string& model, const std::string& target) {
    return fmt::format(
        "model = {{ kind = 'custom', random.a.law = 'normal', random.c.law = 'normal', {} }}\nstart.at = 0\n"
        "question = {{ kind = 'passage', methods = ['exact'], until = 50, target = '{}' }}\nrule.learning_rate = 0.1\n",
        model, target);
  };
  const Result line = answer(peaked("state = ['x'], update = ['a*c - x']", "x > 0.4") + "grid.tolerance = 1e-4");
  const std::string text =
      peaked("state = ['x', 'y'], update = ['a*c - x', 'b*c - y'], random.b.law = 'normal'", "0.6*x - 0.8*y > 0.4");
  const Result plane = answer(text);
  CHECK(plane.warnings.empty());
  CHECK(scalar(plane, "exact", "mean_time") == near(scalar(line, "exact", "mean_time"), 5e-4));
  const Vector density = values(line, "exact", "passage_density");
  Vector gap = values(plane, "exact", "passage_density");
  add_scaled(gap, -1, density);
  CHECK(max_abs(gap) < 1e-3 * max_abs(density));
  const Problem rough = Problem::from_text(text + "grid.tolerance = 0.03");
  CHECK(values(run(rough, {.threads = 1}), "exact", "survival") ==
        values(run(rough, {.threads = 3}), "exact", "survival"));
}

// The reference solves the backward equation by Nystrom's method, with the jumps' density as a Bessel function.
TEST_CASE("LMS escapes when its integral equation says, on a line and beside a second weight") {
  const std::string rest =
      "rule.learning_rate = 0.1\nstart.at = 0\n"
      "question = { kind = 'passage', methods = ['exact'], until = 1000, target = 'w1 > 0.8' }";
  for (const char* model : {"model = { kind = 'lms', eigenvalues = [1], noise_variance = 1 }\n",
                            "model = { kind = 'custom', state = ['w1', 'w2'], update = ['(e - w1*x)*x', 'f - w2'], "
                            "random.e.law = 'normal', "
                            "random.f.law = 'normal', random.x.law = 'normal' }\n"}) {
    CAPTURE(model);
    const Result result = answer(model + rest);
    CHECK(result.warnings.empty());
    CHECK(scalar(result, "exact", "mean_time") == near(4737.9, 1e-3));
    CHECK(scalar(answer(model + rest + "\ngrid.tolerance = 5e-4"), "exact", "mean_time") == near(4737.9, 5e-4));
  }
}

TEST_CASE("a thin strip under peaked jumps is met within the error that is owned") {
  const auto meeting = [](const std::string& model, double tolerance) {
    return answer(fmt::format(
        "model = {{ kind = 'custom', random.a.law = 'normal', random.c.law = 'normal', {} }}\nstart.at = 0\n"
        "question = {{ kind = 'passage', methods = ['exact'], until = 30, target = '0.54 < x < 0.55' }}\n"
        "rule.learning_rate = 0.2\ngrid.tolerance = {}",
        model, tolerance));
  };
  const Result line = meeting("state = ['x'], update = ['a*c - x']", 2e-4);
  const Result plane = meeting("state = ['x', 'y'], update = ['a*c - x', 'b*c - y'], random.b.law = 'normal'", 1e-2);
  const double error = scalar(plane, "exact", "error_estimate");
  CHECK(error < 1e-2);
  CHECK(scalar(plane, "exact", "mean_time") == near(scalar(line, "exact", "mean_time"), error));
}

TEST_CASE("an escape that takes billions of updates does not leak through its barrier") {
  const auto escape = [](const std::string& model, const std::string& more) {
    return answer(
        fmt::format("model = {{ kind = 'custom', random.a.law = 'normal', {} }}\nrule.learning_rate = 0.03\n"
                    "question = {{ kind = 'passage', methods = ['exact'], until = 2000, target = 'x > 0.5' }}\n{}",
                    model, more));
  };
  const Result line = escape("state = ['x'], update = ['x - x^3 + a']", "start.at = -1\ngrid.tolerance = 1e-4");
  const Result plane =
      escape("state = ['x', 'y'], update = ['x - x^3 + a', 'b - y'], random.b.law = 'normal'", "start.at = [-1, 0]");
  CHECK(plane.warnings.empty());
  CHECK(scalar(line, "exact", "mean_time") > 1e9);
  CHECK(scalar(plane, "exact", "mean_time") == near(scalar(line, "exact", "mean_time"), 1e-3));
}

TEST_CASE("on cells that are given, wider bounds keep the draws of LMS, and so are seen not to matter") {
  const Result result = answer(
      "model = { kind = 'lms', eigenvalues = [0.8, 1.7], noise_variance = 1 }\nrule.learning_rate = 0.1\nstart.at = 0\n"
      "question = { kind = 'passage', methods = ['exact'], until = 100, target = 'w1 > 0.4' }\ngrid.cells = [40, 40]");
  CHECK(scalar(result, "exact", "mean_time") == near(106.5, 5e-3));  // By 400,000 runs: 106.49 +- 0.17.
}

TEST_CASE("a rare exit by one long jump has its chance") {
  const Result result = relaxing(normal, "target = 'x^2 + y^2 > 16'", "learning_rate = 1");
  CHECK(result.warnings.empty());
  CHECK(scalar(result, "exact", "mean_time") == near(std::exp(8), 1e-3));
}

TEST_CASE("fresh draws meet a disc and a thin strip with their own chances, singly or in batches") {
  for (const double batch : {1, 4}) {
    CAPTURE(batch);
    const double disc = 1 - std::exp(-batch * square(0.3) / 2);
    const double strip = (std::erf(0.52 * std::sqrt(batch / 2)) - std::erf(0.5 * std::sqrt(batch / 2))) / 2;
    const Result result =
        relaxing(normal, "targets = ['x^2 + y^2 < 0.09', '0.5 < x < 0.52']",
                 fmt::format("learning_rate = 1, batch_size = {}", batch), "start.at = -0.4\ngrid.tolerance = 4e-3");
    CHECK(scalar(result, "exact", "mean_time") == near(1 / (disc + strip), 4e-3));
    CHECK(values(result, "exact", "splitting")[1] == near(strip / (disc + strip), 4e-3));
  }
}

TEST_CASE("bounded draws never take the state beyond their range") {
  const Result result =
      relaxing("{ law = 'uniform', low = -1, high = 1 }", "target = 'x > 1.2'", "learning_rate = 0.1");
  CHECK(scalar(result, "exact", "hit_probability") == 0);
  CHECK(scalar(result, "exact", "mean_time") == inf);
}

TEST_CASE("LMS, whose jumps are mostly far shorter than the usual one, reaches a line when real runs do") {
  const Result result = answer(
      "model = { kind = 'lms', eigenvalues = [0.5, 2], noise_variance = 1 }\nrule.learning_rate = 0.05\nstart.at = 1\n"
      "question = { kind = 'passage', methods = ['exact', 'simulation'], until = 200, target = 'w1 < 0.2' }\n"
      "simulation.runs = 400000");
  CHECK(result.warnings.empty());
  CHECK(std::abs(scalar(result, "exact", "mean_time") - scalar(result, "simulation", "mean_time")) <
        4 * scalar(result, "simulation", "mean_time_stderr"));
}

}  // namespace
}  // namespace sgdcast::testing
