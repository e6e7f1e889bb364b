#include "core/scalar_search.hpp"
#include "core/vector_math.hpp"
#include "ensemble/random.hpp"
#include "linear/krylov.hpp"
#include "ode/integrator.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

Matrix random_matrix(size_t rows, size_t columns, std::uint64_t seed) {
  Matrix a(rows, columns);
  Random(seed, 0).fill_normal(a.values);
  return a;
}

LinearMap map_of(const Matrix& a) {
  return [&a](View x, Span y) { std::ranges::copy(multiply(a, x), y.begin()); };
}

Matrix rebuilt(const Eigensystem& system) {
  return multiply(system.vectors, multiply(diagonal_matrix(system.values), transpose(system.vectors)));
}

TEST_CASE("the vector functions are within four units of the last place") {
  Random random(0, 0);
  double worst = 0;
  const auto compare = [&](double got, long double exact) {
    worst = std::max(worst, or_inf(static_cast<double>(std::abs((got - exact) / exact))));
  };
  for (int k = 0; k < 100'000; ++k) {
    const double x = (2 * random.uniform() - 1) * (k % 3 == 0 ? 700 : k % 3 == 1 ? 3 : 1e-6);
    const long double wide = x;
    compare(vector_exp(x), std::exp(wide));
    compare(vector_log(1 + std::abs(x)), std::log(static_cast<long double>(1 + std::abs(x))));
    if (std::abs(x) > 1) compare(vector_asinh(x), std::asinh(wide));
    compare(vector_tanh(x), std::tanh(wide));
    compare(vector_sigmoid(x), 1 / (1 + std::exp(-wide)));
  }
  CHECK(worst < 4 * 0x1p-52);
  CHECK(vector_exp(709.7) == near(std::exp(709.7), 1e-15));
  CHECK(Vector{vector_exp(710), vector_exp(inf), vector_exp(-inf), vector_exp(0)} == Vector{inf, inf, 0, 1});
  CHECK(Vector{vector_tanh(-inf), vector_tanh(0), vector_sigmoid(-inf), vector_sigmoid(inf)} == Vector{-1, 0, 0, 1});
  CHECK(std::isnan(vector_exp(std::nan(""))));
  CHECK(std::isnan(vector_tanh(std::nan(""))));
}

TEST_CASE("products agree with the triple loop at every remainder of the blocking") {
  Random random(1, 0);
  for (int trial = 0; trial < 60; ++trial) {
    const Matrix a = random_matrix(1 + random.below(20), 1 + random.below(trial < 55 ? 20 : 600), trial);
    const Matrix b = random_matrix(a.columns, 1 + random.below(40), trial + 100);
    Matrix expected(a.rows, b.columns);
    for (size_t i = 0; i < a.rows; ++i) {
      for (size_t k = 0; k < a.columns; ++k) {
        for (size_t j = 0; j < b.columns; ++j) expected(i, j) += a(i, k) * b(k, j);
      }
    }
    CHECK(relative_error(multiply(a, b).values, expected.values) < 1e-13);
    CHECK(relative_error(gram(b).values, multiply(transpose(b), b).values) < 1e-13);
  }
}

TEST_CASE("factors rebuild their matrix, singular or not") {
  for (const auto& [rows, columns] : {std::pair(9, 6), {3, 6}, {210, 205}, {20, 205}}) {
    CAPTURE(rows);
    const Matrix x = random_matrix(rows, columns, 2);
    const Matrix a = gram(x);
    const Eigensystem axes = principal_axes(x);
    CHECK(axes.values.size() == std::min(rows, columns));
    CHECK(relative_error(rebuilt(axes).values, a.values) < 1e-12);
    CHECK(relative_error(rebuilt(symmetric_eigensystem(a)).values, a.values) < 1e-12);
    const Matrix factor = cholesky(a);
    CHECK(relative_error(multiply(factor, transpose(factor)).values, a.values) < 1e-9);
    CHECK(is_positive_semidefinite(a));
  }
  CHECK_FALSE(is_positive_semidefinite(diagonal_matrix(Vector{1, -1e-6})));
}

TEST_CASE("Krylov methods agree with dense ones") {
  for (const size_t size : {1, 2, 7, 90}) {
    CAPTURE(size);
    const Matrix a = gram(random_matrix(2 * size, size, size));
    const Vector b = random_matrix(1, size, 3).values;
    CHECK(leading_eigenpair(map_of(a), b).value == near(symmetric_eigensystem(a).values[0], 1e-10));
    Vector x(size);
    CHECK(solve_conjugate_gradient(map_of(a), b, x, 1e-13, 1000));
    CHECK(relative_error(multiply(a, x), b) < 1e-11);

    Matrix skewed = random_matrix(size, size, 4);
    add_scaled(skewed.values, 1, a.values);
    x.assign(size, 0);
    CHECK(solve_gmres(map_of(skewed), b, x, 1e-12, 3000, 15));
    CHECK(relative_error(x, solve(skewed, b).value()) < 1e-9);
  }
  Vector x(2);
  CHECK_FALSE(solve_gmres(map_of(diagonal_matrix(Vector{1, 0})), Vector{1, 1}, x, 1e-10));
}

TEST_CASE("the Chebyshev series gives far powers") {
  const Vector diagonal{1, 0.99999, 0.999, 0.5, 0, -0.9999, -1};
  const Vector times{0, 1, 2, 7, 1000, 100'001};
  const Matrix got = observe_powers(map_of(diagonal_matrix(diagonal)), Vector(diagonal.size(), 1),
                                    [](View x) { return Vector(x.begin(), x.end()); }, times, {});
  for (size_t j = 0; j < times.size(); ++j) {
    Vector expected = diagonal;
    for (double& value : expected) value = std::pow(value, times[j]);
    CHECK(relative_error(got.row(j), expected) < 1e-11);
  }
}

TEST_CASE("scalar searches find a root and the lowest of several minima") {
  CHECK(find_root([](double x) { return x * x - 2; }, 0, 2) == near(std::numbers::sqrt2, 1e-14));
  const auto wells = [](double x) { return x > 9 ? inf : std::min(square(x - 1) + 1, square(x - 7.3)); };
  CHECK(scan_minimum(wells, 0, 10, 20).at == near(7.3, 1e-6));
}

Vector integrated(const OdeSystem& system, Vector x, double to, OdeMethod method, double tolerance) {
  REQUIRE(make_integrator(system, x.size(), {method, tolerance})->advance(x, 0, to, {}));
  return x;
}

TEST_CASE("an integrator that is caught on a jump says so, long before its steps run out") {
  size_t evaluations = 0;
  const OdeSystem caught{.rhs =
                             [&](double, View x, Span rate) {
                               ++evaluations;
                               rate[0] = x[0] > 0 ? -1 : 1;
                             },
                         .magnitude = [](View) { return 1.0; }};
  Vector x{0.3};
  CHECK_THROWS_WITH_AS(make_integrator(caught, 1, {.method = OdeMethod::odeint})->advance(x, 0, 1000, {}),
                       doctest::Contains("stall at t = 0.3"), SolverError);
  CHECK(evaluations < 3'000'000);
}

TEST_CASE("each ODE back end meets its tolerance, sees a pulse, reports overflow and lets exceptions out") {
  for (const OdeMethod method : {OdeMethod::automatic, OdeMethod::odeint, OdeMethod::cvode}) {
    CAPTURE(method);
    const OdeSystem spring{.rhs =
                               [](double, View x, Span rate) {
                                 rate[0] = x[1];
                                 rate[1] = -x[0];
                               },
                           .magnitude = max_abs};
    for (const double tolerance : {1e-5, 1e-8, 1e-11}) {
      CHECK(relative_error(integrated(spring, {1, 0}, 5, method, tolerance), Vector{std::cos(5), -std::sin(5)}) <
            100 * tolerance);
    }

    const OdeSystem pulse{.rhs = [](double t, View, Span rate) { rate[0] = t > 50 && t < 50.001 ? 1000 : 0; },
                          .breakpoints = {50, 50.001}};
    CHECK(integrated(pulse, {1}, 100, method, 1e-9)[0] == near(2, 1e-8));

    const OdeSystem growth{.rhs = [](double, View x, Span rate) { rate[0] = x[0]; }};
    Vector x{1};
    CHECK_FALSE(make_integrator(growth, 1, {method, 1e-6})->advance(x, 0, 1000, {}));
    CHECK_THROWS_AS(make_integrator(spring, 2, {method})->advance(x = {1, 0}, 0, 1e5, [](double) { return false; }),
                    Interrupted);

    const OdeSystem throwing{.rhs = [](double t, View, Span rate) {
      if (t > 1) throw InputError("from the right-hand side");
      rate[0] = 1;
    }};
    CHECK_THROWS_AS(integrated(throwing, {1}, 2, method, 1e-9), InputError);
  }
}

TEST_CASE("a stiff system is handed to CVODES") {
  size_t calls = 0;
  const OdeSystem system{.rhs = [&](double t, View x, Span rate) {
    ++calls;
    rate[0] = -1e7 * (x[0] - 2 - std::cos(t)) - std::sin(t);
  }};
  CHECK(integrated(system, {3}, 10, OdeMethod::automatic, 1e-9)[0] == near(2 + std::cos(10), 1e-8));
  CHECK(calls < 1'000'000);  // An explicit method would need 2e8.
}

}  // namespace
}  // namespace sgdcast::testing
