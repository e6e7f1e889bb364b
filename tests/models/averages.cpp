// The Gaussian averages of a committee, against their plain formulas.
#include "committee/dynamics.hpp"
#include "committee/orthant.hpp"
#include "control/sharing.hpp"
#include "sgdcast/control.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

template <class Series>
void check_series(double largest) {
  CAPTURE(largest);
  double angle_error = 0;
  double slope_error = 0;
  for (int k = -1000; k <= 1000; ++k) {
    const Quad x = Quad{} + largest * k / 1000;
    angle_error = std::max(angle_error, std::abs(Series::angle(x, x * x)[0] - std::asin(x[0])));
    slope_error = std::max(slope_error, std::abs(Series::slope(x * x)[0] * std::sqrt(1 - square(x[0])) - 1));
  }
  CHECK(angle_error < 5e-16);
  CHECK(slope_error < 2e-13);
}

TEST_CASE("each series gives the arcsine to rounding, up to its bound") {
  check_series<Within16th>(1.0 / 16);
  check_series<Within8th>(1.0 / 8);
  check_series<WithinQuarter>(1.0 / 4);
  check_series<WithinHalf>(1.0 / 2);
  check_series<Arcsine>(1 - 1e-9);
}

// Teachers of unequal lengths, and students whose overlaps with them are about `spread`.
std::pair<Committee, Vector> random_committee(size_t students, size_t teachers, double spread) {
  Random random(students, teachers);
  Committee model{.students = students, .noise_variance = 0.1};
  Matrix lengths(teachers, teachers);
  for (size_t n = 0; n < teachers; ++n) {
    lengths(n, n) = std::sqrt(0.5 + n);
    model.teacher_weights.push_back(0.5 + random.uniform());
  }
  model.teacher_overlaps = gram(lengths);
  Matrix vectors(students, teachers);
  random.fill_normal(vectors.values);
  scale(vectors.values, spread);
  Matrix q = multiply(vectors, transpose(vectors));
  add_scaled(q.values, 0.1, identity(students).values);
  Vector weights(students);
  random.fill_normal(weights);
  Vector state = model.pack(multiply(vectors, lengths), q, weights);
  return {model, state};
}

Averages plain_erf_averages(const Committee& model, const Fields& at) {
  const size_t n = at.signs.size();
  const Matrix& c = at.covariance;
  const auto slopes = [&](size_t i, size_t a) {
    return 2 / pi / std::sqrt((1 + c(i, i)) * (1 + c(a, a)) - square(c(i, a)));
  };
  const auto tilted = [&](const Matrix& before, size_t i) {
    Matrix after = before;
    for (size_t ab = 0; ab < n * n; ++ab)
      after.values[ab] -= before(ab / n, i) * before(i, ab % n) / (1 + before(i, i));
    return after;
  };
  Averages plain(model.students, n);
  for (size_t i = 0; i < model.students; ++i) {
    const Matrix once = tilted(c, i);
    for (size_t ab = 0; ab < n * n; ++ab)
      plain.pull(i, ab % n) += at.signs[ab / n] * slopes(i, ab / n) * once.values[ab];
    for (size_t k = i; k < model.students; ++k) {
      const Matrix twice = tilted(once, k);
      double squared_error = model.noise_variance;
      for (size_t a = 0; a < n; ++a) {
        for (size_t b = 0; b < n; ++b) {
          squared_error += 2 / pi * at.signs[a] * at.signs[b] *
                           std::asin(twice(a, b) / std::sqrt((1 + twice(a, a)) * (1 + twice(b, b))));
        }
      }
      plain.scatter(i, k) = slopes(i, k) * squared_error;
    }
  }
  return plain;
}

TEST_CASE("erf averages are those of the plain formula, at every size and correlation") {
  for (const auto& [students, teachers] : {std::pair(1, 1), {2, 2}, {3, 1}, {1, 3}, {3, 4}, {10, 7}, {13, 10}}) {
    for (const double spread : {0.01, 0.1, 0.4, 3.0}) {
      const auto [model, state] = random_committee(students, teachers, spread);
      CAPTURE(model.students);
      CAPTURE(spread);
      Fields at(model.fields());
      model.unpack(state, at.covariance, at.signs);
      Averages own(model.students, model.fields());
      make_averaging(model)->evaluate(at, own, nullptr, nullptr);
      const Averages plain = plain_erf_averages(model, at);
      CHECK(relative_error(own.pull.values, plain.pull.values) < 1e-13);
      CHECK(relative_error(own.scatter.values, plain.scatter.values) < 1e-13);
    }
  }
}

TEST_CASE("averages that are taken in parts have an exact adjoint, and the same bits on any number of threads") {
  for (const auto& [activation, students] : {std::pair(Activation::erf, 13), {Activation::relu, 5}}) {
    auto [model, state] = random_committee(students, 4, 0.2);
    model.activation = activation;
    CommitteeDynamics dynamics(model, Rule(), state, {CommitteeControls::Rates::shared});
    const Vector rate{0.3};
    CHECK(check_derivatives(dynamics, 0, state, rate) < 1e-6);
    const auto walked = [&dynamics, &rate, start = state](int threads) {
      const Sharing sharing(threads);
      Vector x = start;
      Vector change(x.size());
      Vector by_rate(1);
      for (int step = 0; step < 50; ++step) {
        dynamics.rhs(0, x, rate, change);
        add_scaled(x, 1e-3, change);
        dynamics.pull_back(0, x, rate, start, change, by_rate);
        add_scaled(x, 1e-5, change);
      }
      return x;
    };
    const Vector alone = walked(1);
    REQUIRE(all_finite(alone));
    CHECK(walked(2) == alone);
    CHECK(walked(5) == alone);
  }
}

TEST_CASE("four fields with one common factor are all positive as often as an integral over that factor says") {
  const OrthantRemainder remainder;
  for (const double size : {0.1, 0.4, 0.65, 0.8, 0.88, 0.93, 0.995}) {
    CAPTURE(size);
    const std::array loadings{size, -size * 0.99, size * 0.98, size * size};
    constexpr double step = 1.0 / 256;
    double expected = 0;
    for (int k = -2560; k <= 2560; ++k) {
      double term = step * std::exp(-square(k * step) / 2) / std::sqrt(2 * pi);
      for (const double loading : loadings)
        term *= std::erfc(-loading * k * step / std::sqrt(2 - 2 * square(loading))) / 2;
      expected += term;
    }
    Square<4> covariance{};
    double chance = 1.0 / 16;
    for (size_t a = 0; a < 4; ++a) {
      for (size_t b = 0; b < 4; ++b) covariance[a][b] = (1 + a) * (1 + b) * (a == b ? 1 : loadings[a] * loadings[b]);
      for (size_t b = 0; b < a; ++b) chance += std::asin(loadings[a] * loadings[b]) / (8 * pi);
    }
    CHECK(std::abs(chance + remainder.of(covariance) - expected) < (size < 0.9 ? 1e-13 : 1e-9));
  }
}

}  // namespace
}  // namespace sgdcast::testing
