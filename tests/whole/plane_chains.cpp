// The exact chain in a plane under continuous draws, against closed forms.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

struct Plane {
  Vector x, y, density;

  explicit Plane(const Result& result, const char* first = "x", const char* second = "y")
      : x(values(result, "exact", first)),
        y(values(result, "exact", second)),
        density(values(result, "exact", "density")) {}

  // Of term(x, y, density) over one frame, by the trapezoid rule.
  template <class Term>
  double integral(size_t frame, Term term) const {
    double total = 0;
    for (size_t i = 1; i + 1 < x.size(); ++i) {
      for (size_t j = 1; j + 1 < y.size(); ++j)
        total += term(x[i], y[j], density[(frame * x.size() + i) * y.size() + j]) * (x[i + 1] - x[i - 1]) *
                 (y[j + 1] - y[j - 1]) / 4;
    }
    return total;
  }
};

Result autoregression(const std::string& question, const std::string& more = "") {
  return answer(fmt::format(
      "model = {{ kind = 'custom', state = ['x', 'y'], update = ['a - x', '0.6*a + 0.8*b - 2*y'], random = {{ a = {{ "
      "law = 'normal' }}, b = {{ law = 'normal' }} }} }}\nrule.learning_rate = 0.1\nstart.at = [1, 0.5]\n"
      "question = {{ methods = ['exact'], {} }}\n{}",
      question, more));
}

double autoregression_error(const Plane& plane, size_t frame, double t) {
  const auto covariance = [&](double decay) { return 0.01 * (1 - std::pow(decay, t)) / (1 - decay); };
  const double xx = covariance(0.81);
  const double xy = 0.6 * covariance(0.72);
  const double yy = covariance(0.64);
  const double determinant = xx * yy - xy * xy;
  return plane.integral(frame, [&](double x, double y, double density) {
    const double u = x - std::pow(0.9, t);
    const double v = y - 0.5 * std::pow(0.8, t);
    const double form = (yy * u * u - 2 * xy * u * v + xx * v * v) / determinant;
    return std::abs(density - std::exp(-form / 2) / (2 * pi * std::sqrt(determinant)));
  });
}

TEST_CASE("a normal law in a plane is within its estimate, from the first update to the equilibrium") {
  const Result moving = autoregression("kind = 'density', times = [1, 2, 30]");
  const Result settled = autoregression("kind = 'equilibrium'");
  for (const auto& [result, frame, t] :
       {std::tuple(&moving, 0, 1.0), {&moving, 1, 2}, {&moving, 2, 30}, {&settled, 0, inf}}) {
    CAPTURE(t);
    CHECK(result->warnings.empty());
    const Plane plane(*result);
    CHECK(autoregression_error(plane, frame, t) < 2 * values(*result, "exact", "error_estimate")[0]);
    CHECK(plane.integral(frame, [](double, double, double density) { return density; }) == near(1, 1e-3));
  }
}

TEST_CASE("the mean of a batch in a plane has the law of one draw with less noise") {
  const auto batched = [](const std::string& rest) {
    return answer(
        "model = { kind = 'custom', state = ['x', 'y'], update = ['2*a - x', '1.2*a + 1.6*b - 2*y'], random = { a.law "
        "= "
        "'normal', b.law = 'normal' } }\nrule = { learning_rate = 0.1, batch_size = 4 }\nstart.at = [1, 0.5]\n"
        "question.methods = ['exact']\n" +
        rest);
  };
  for (const auto& [question, t] : {std::pair("question.kind = 'density'\nquestion.times = [30]", 30.0),
                                    {"question.kind = 'density'\nquestion.times = [1, 20]", 1},
                                    {"question.kind = 'equilibrium'", inf}}) {
    const Result result = batched(question);
    CHECK(result.warnings.empty());
    CHECK(autoregression_error(Plane(result), 0, t) < 2 * values(result, "exact", "error_estimate")[0]);
  }
  const std::string wall =
      "grid = { bounds = [[0.5, 1.6], [-0.6, 1.1]], walls = ['absorbing', 'reflecting'], tolerance = 0.02 }";
  CHECK(values(batched("question.kind = 'density'\nquestion.times = [6]\n" + wall), "exact", "mass")[0] ==
        near(values(autoregression("kind = 'density', times = [6]", wall), "exact", "mass")[0], 0.02));
}

TEST_CASE("two LMS weights in batches of four settle to the tolerance, at the moments of their recursion") {
  const std::string lms =
      "model = { kind = 'lms', eigenvalues = [0.5, 2], noise_variance = 1 }\nrule = { learning_rate = 0.1, batch_size "
      "= "
      "4 }\nquestion.methods = ['exact']\n";
  const Result result = answer(lms + "question.kind = 'equilibrium'");
  CHECK(result.warnings.empty());
  const Vector& covariance = values(result, "exact", "covariance");
  CHECK(covariance[0] + covariance[3] ==
        near(scalar(answer(lms + "question.kind = 'stability'"), "exact", "mean_square"), 1e-3));
}

TEST_CASE("two LMS weights reach the tolerance at a rate at which draws often flatten their law") {
  const std::string lms =
      "model = { kind = 'lms', eigenvalues = [0.5, 2], noise_variance = 1 }\nrule.learning_rate = 0.1\nstart.at = 1\n"
      "question = { times = [40], methods = ['exact'], kind = ";
  const Result result = answer(lms + "'density' }");
  CHECK(result.warnings.empty());
  const Vector covariance = values(result, "exact", "covariance");
  const Vector mean = values(result, "exact", "mean");
  CHECK(covariance[0] + covariance[3] + dot(mean, mean) ==
        near(values(answer(lms + "'curve' }"), "exact", "mean_square")[0], 1e-3));
}

TEST_CASE("uniform draws in a plane leave no ripple from the nodes that they start at") {
  const Result result = answer(
      "model = { kind = 'custom', state = ['x', 'y'], update = ['x - x^3 + a', 'b - 2*y'], random = { a = { law = "
      "'uniform', low = -1.7, high = 1.7 }, b = { law = 'uniform', low = -1.7, high = 1.7 } } }\n"
      "rule.learning_rate = 0.1\nstart.at = [-1, 0]\nquestion = { methods = ['exact'], kind = 'density', times = [10] "
      "}");
  CHECK(result.warnings.empty());
  // A wave in y has the mean of a product of the draws' characteristic functions.
  constexpr double wave = 6;
  double expected = 1;
  for (int k = 0; k < 10; ++k) expected *= std::sin(wave * 0.17 * std::pow(0.8, k)) / (wave * 0.17 * std::pow(0.8, k));
  const Plane plane(result);
  const double mass = plane.integral(0, [](double, double, double density) { return density; });
  const double mean = plane.integral(0, [&](double, double y, double density) { return density * std::cos(wave * y); });
  CHECK(std::abs(mean / mass - expected) < 1e-3);
}

TEST_CASE("an absorbing wall in a plane takes what lands beyond it") {
  const Result result = autoregression("kind = 'density', times = [1, 2]",
                                       "grid = { bounds = [[0.7, 1.6], [-0.4, 1.1]], walls = ['absorbing', "
                                       "'reflecting'], tolerance = 0.02 }");
  const auto above = [](double z) { return std::erfc(z / std::numbers::sqrt2) / 2; };
  double twice = 0;
  for (int k = 0; k < 9000; ++k) {
    const double z = -2 + (k + 0.5) / 1000;
    twice += std::exp(-z * z / 2) / std::sqrt(2 * pi) / 1000 * above((0.7 - 0.9 * (0.9 + 0.1 * z)) / 0.1);
  }
  CHECK(relative_error(values(result, "exact", "mass"), Vector{above(-2), twice}) < 5e-3);
}

TEST_CASE("two LMS weights from a point: an infinite density at first, and the moments of their recursion") {
  const Result result = answer(
      "model = { kind = 'lms', eigenvalues = [1, 2], noise_variance = 1 }\nrule.learning_rate = 0.05\nstart.at = 0\n"
      "question = { kind = 'density', times = [1, 5, 40], methods = ['exact'] }");
  CHECK(result.warnings.empty());
  // The first jump is 0.05 times a product of two normal draws, whose transform is 1 / sqrt(1 + k^2).
  const Plane plane(result, "w1", "w2");
  for (const double k : {0.0, 1.0}) {
    CHECK(plane.integral(0, [&](double x, double, double density) { return std::cos(k * x / 0.05) * density; }) ==
          near(1 / std::hypot(1, k), 3e-3));
  }
  const Vector covariance = values(result, "exact", "covariance");
  std::array<double, 2> variance{};
  for (size_t t = 1, frame = 0; t <= 40; ++t) {
    const double error = 1 + variance[0] + 2 * variance[1];
    for (size_t i = 0; i < 2; ++i) {
      const double step = 0.05 * (i + 1);
      variance[i] += step * (2 * (step - 1) * variance[i] + 0.05 * error);
    }
    if (t != 1 && t != 5 && t != 40) continue;
    CHECK(covariance[4 * frame] == near(variance[0], 1e-3));
    CHECK(covariance[4 * frame++ + 3] == near(variance[1], 1e-3));
  }
}

TEST_CASE("a batch's narrow packet crosses the plane with the moments of the recursion") {
  const std::string text =
      "model = { kind = 'lms', eigenvalues = [0.7, 1.2], noise_variance = 0.1 }\nstart.at = [0.6, -0.3]\n"
      "rule = { learning_rate = 0.05, batch_size = 16 }\nquestion = { methods = ['exact'], times = [10, 80], kind = ";
  const Result result = answer(text + "'density' }");
  CHECK(result.warnings.empty());
  const Vector means = values(result, "exact", "mean");
  const Vector covariances = values(result, "exact", "covariance");
  const Vector losses = values(answer(text + "'curve' }"), "exact", "excess_loss");
  for (size_t frame = 0; frame < 2; ++frame) {
    CHECK(means[2 * frame] == near(0.6 * std::pow(1 - 0.05 * 0.7, frame == 0 ? 10 : 80), 1e-4));
    const auto second = [&](size_t i) { return covariances[4 * frame + 3 * i] + square(means[2 * frame + i]); };
    CHECK((0.7 * second(0) + 1.2 * second(1)) / 2 == near(losses[frame], 5e-4));
  }
}

}  // namespace
}  // namespace sgdcast::testing
