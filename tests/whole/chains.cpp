// The exact chain under rare draws, batches, long windows and late events, against closed forms.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

// One weight w, with a standard normal draw z and any others.
Result chain(const std::string& update, const std::string& rule, const std::string& question,
             const std::string& draws = "", const std::string& more = "") {
  return answer(fmt::format(
      "model = {{ kind = 'custom', state = ['w'], update = ['{}'], random = {{ z = {{ law = 'normal' }}{} }} }}\n"
      "rule = {{ {} }}\nquestion = {{ {} }}\n{}",
      update, draws, rule, question, more));
}

double last(const Result& result, const char* name) {
  for (const Warning& warning : result.warnings) CHECK(warning.code == "methods_disagree");
  return values(result, "exact", name).back();
}

double above(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

TEST_CASE("rare large draws carry their share of the variance") {
  const std::string settled = "kind = 'equilibrium', methods = ['exact']";
  const Result chosen = chain("z + e - w", "learning_rate = 0.1", settled,
                              ", e = { law = 'choice', values = [0, -300], probabilities = [0.99999, 0.00001] }");
  CHECK(last(chosen, "covariance") == near(1.9 / 19, 2e-3));
  const Result tail =
      chain("z + 50*(u > 8) - w", "learning_rate = 0.2", "kind = 'density', times = [1, 4], methods = ['exact']",
            ", u = { law = 'exponential', mean = 1, std = 1 }");
  const double variance = 1 + 2500 * std::exp(-8) * (1 - std::exp(-8));
  CHECK(values(tail, "exact", "covariance")[0] == near(0.04 * variance, 2e-3));
  CHECK(last(tail, "covariance") == near(variance / 9 * (1 - std::pow(0.8, 8)), 2e-3));
}

TEST_CASE("a billion updates are crossed by powers, and they are counted ones") {
  const Result slow = chain("z - w", "learning_rate = 1e-9", "kind = 'density', times = [1e9], methods = ['exact']", "",
                            "start.at = 1e-4");
  CHECK(last(slow, "mean") == near(1e-4 * std::exp(-1), 1e-3));
  CHECK(last(slow, "covariance") == near(5e-10 * (1 - std::exp(-2)), 1e-3));
  // At Poisson times the drift would add a quarter to this variance.
  const Result drifting = chain("z + 0.5", "learning_rate = 0.01",
                                "kind = 'density', times = [4000], methods = ['exact']", "", "start.std = 1");
  CHECK(last(drifting, "covariance") == near(1.4, 1e-3));
}

TEST_CASE("rare hops fill a second well in a long window") {
  const Result result =
      chain("w - w^3 + z", "learning_rate = 0.04",
            "kind = 'density', times = [1e11], regions = ['w > 0'], methods = ['exact']", "", "start.at = 1");
  CHECK(last(result, "region_mass") == near(0.5, 1e-3));
}

TEST_CASE("the chain knows where between two nodes its update jumps") {
  const Result result = chain("z + if(w < 5.1, 0.1 - w, 10.1 - w)", "learning_rate = 0.3",
                              "kind = 'equilibrium', regions = ['w > 5'], methods = ['exact']");
  CHECK(last(result, "region_mass") == near(0.5, 3e-3));
}

TEST_CASE("the chain takes batches, and leads the default methods") {
  // The mean of four draws of 2 z^2 is a gamma variable of shape two.
  const Result passage =
      chain("2*z^2 - w", "learning_rate = 1, batch_size = 4", "kind = 'passage', until = 10, target = 'w > 6'");
  CHECK(passage.groups[0].name == "exact");
  CHECK(last(passage, "mean_time") == near(std::exp(6) / 7, 3e-3));
  for (const char* batch : {"3", "1000"}) {
    const Result density = chain("z - w", fmt::format("learning_rate = 0.5, batch_size = {}", batch),
                                 "kind = 'density', times = [3], methods = ['exact']");
    CHECK(last(density, "covariance") == near((1 - std::pow(0.25, 3)) / 3 / std::stod(batch), 1e-3));
  }
}

TEST_CASE("a typed model's curve is the discrete chain's, in two dimensions and on batches too") {
  const std::string rest =
      "\nrule = { learning_rate = 0.2, batch_size = 2 }\nstart.at = [1, -1]\nquestion = { kind = 'curve', times = [4] "
      "}";
  const std::string rows = "[[1, 0.5, 1], [-1, 1, 0.3], [0.2, -0.7, -1]]";
  const Result typed = answer(
      R"(model = { kind = 'custom', state = ['a', 'b'], random = { k = { law = 'choice', values = [0, 1, 2] } }, )"
      R"(loss = '(if(k == 0, a + b/2 - 1, if(k == 1, b - a - 0.3, 0.2*a - 0.7*b + 1)))^2/2' })" +
      rest);
  const Result built_in = answer("model = { kind = 'least_squares', intercept = false, data = " + rows + " }" + rest);
  CHECK(typed.groups[0].name == "exact");
  CHECK(relative_error(values(typed, "exact", "mean"), values(built_in, "exact", "mean")) < 1e-4);
  CHECK(standard_errors(typed.at("simulation"), typed.at("exact"), "covariance") < 4);
}

TEST_CASE("a rate or a target that changes long after the last time is waited for") {
  const std::string passage = "kind = 'passage', until = 10, methods = ['exact'], target = ";
  const Result rate = chain("z - w", "learning_rate = 'if(3e7 < t < 3e7 + 500, 1, 0.01)'", passage + "'w > 0.6'");
  CHECK(last(rate, "mean_time") == near(3e7 + 1 / above(0.6), 1e-7));
  const Result target = chain("z - w", "learning_rate = 1", passage + "'w > if(t <= 5000, 9, 1)'");
  CHECK(last(target, "mean_time") == near(5000 + 1 / above(1), 1e-4));
}

TEST_CASE("a law with atoms is stored with no negative value, and converges in its distribution function") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['x - w'], random = { x = { law = 'choice', values = [-1, 1] } } }
    rule.learning_rate = 0.7
    question = { kind = 'equilibrium', regions = ['w > 0.7'], methods = ['exact'] })");
  CHECK(last(result, "region_mass") == near(0.25, 4e-3));
  CHECK(last(result, "covariance") == near(0.7 / 1.3, 1e-3));
  CHECK(std::ranges::min(values(result, "exact", "density")) >= 0);
}

TEST_CASE("the mean slope of a sign is twice the density of the draw, at any scale") {
  for (const double spread : {1e-4, 1.0, 300.0}) {
    const Result result = chain(fmt::format("sign({}*z - w)", spread), fmt::format("learning_rate = {}", spread / 100),
                                "kind = 'equilibrium', methods = ['small_noise']");
    CHECK(values(result, "small_noise", "covariance")[0] == near(square(spread) / 400 * std::sqrt(2 * pi), 0.01));
  }
}

const std::string second_draw = ", n = { law = 'normal' }";

TEST_CASE("at the equilibrium of sign-error LMS, the pull on the variance balances the unit steps") {
  const Result result =
      chain("z*sign(n - z*w)", "learning_rate = 0.2", "kind = 'equilibrium', methods = ['exact']", second_draw);
  CHECK(result.warnings.empty());
  const Vector& w = values(result, "exact", "w");
  const Vector& density = values(result, "exact", "density");
  double pull = 0;  // The mean update is -sqrt(2 / pi) w / sqrt(1 + w^2).
  for (size_t k = 1; k + 1 < w.size(); ++k)
    pull += density[k] * square(w[k]) / std::hypot(1, w[k]) * (w[k + 1] - w[k - 1]) / 2;
  CHECK(2 * std::sqrt(2 / pi) * pull == near(0.2, 1e-3));
}

TEST_CASE("sign-sign LMS walks on a lattice") {
  constexpr int updates = 30;
  constexpr double rate = 0.1;
  Vector chances{1};  // By the count of steps up.
  for (int done = 0; done < updates; ++done) {
    Vector next(done + 2);
    for (int k = 0; k <= done; ++k) {
      const double up = 0.5 - std::atan(1 + rate * (2 * k - done)) / pi;
      next[k + 1] += up * chances[k];
      next[k] += (1 - up) * chances[k];
    }
    chances = next;
  }
  double mean = 0;
  double second = 0;
  for (int k = 0; k <= updates; ++k) {
    mean += chances[k] * (1 + rate * (2 * k - updates));
    second += chances[k] * square(1 + rate * (2 * k - updates));
  }
  const Result result = chain("sign(z)*sign(n - z*w)", "learning_rate = 0.1",
                              "kind = 'density', times = [30], methods = ['exact']", second_draw, "start.at = 1");
  CHECK(last(result, "mean") == near(mean, 2e-3));
  CHECK(last(result, "covariance") == near(second - square(mean), 2e-3));
}

}  // namespace
}  // namespace sgdcast::testing
