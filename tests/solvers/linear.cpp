#include "linear/krylov_powers.hpp"
#include "sgdcast/random.hpp"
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

TEST_CASE("Arnoldi's space gives every power of a drifting walk, for far fewer products") {
  constexpr size_t sites = 300;
  size_t products = 0;
  const LinearMap walk = [&](View x, Span change) {
    ++products;
    for (size_t k = 0; k < sites; ++k)
      change[k] = (k > 0 ? 0.22 * x[k - 1] : 0) + (k + 1 < sites ? 0.2 * x[k + 1] : 0) - 0.42 * x[k];
  };
  Vector plain(sites);
  plain[100] = 1;
  Vector quick = plain;
  Vector change(sites);
  KrylovPowers powers(walk, quick, 1e-9);
  constexpr size_t updates = 5000;
  double worst = 0;
  for (size_t t = 0; t < updates; ++t) {
    walk(plain, change);
    add_scaled(plain, 1, change);
    powers.next(quick);
    worst = std::max(worst, distance_l1(plain, quick));
  }
  CHECK(worst < 1e-8);
  CHECK(products - updates < updates / 4);
}

TEST_CASE("principal axes keep the digits of eigenvalues 1e48 apart") {
  Matrix x = random_matrix(30, 4, 5);
  double determinant = 1;
  for (const double value : principal_axes(x).values) determinant *= value;
  constexpr std::array units{1e-12, 1e12, 1.0, 1e6};
  for (size_t k = 0; k < x.values.size(); ++k) x.values[k] *= units[k % 4];
  const Eigensystem axes = principal_axes(x);
  REQUIRE(axes.values.size() == 4);
  CHECK(axes.values[0] * axes.values[1] * axes.values[2] * axes.values[3] == near(1e12 * determinant, 1e-12));
  const Matrix squares = gram(multiply(x, axes.vectors));
  for (size_t k = 0; k < 16; ++k) {
    const double scale = std::sqrt(axes.values[k / 4] * axes.values[k % 4]);
    CHECK(std::abs(squares.values[k] / scale - (k % 5 == 0 ? 1 : 0)) < 1e-12);
  }
}

}  // namespace
}  // namespace sgdcast::testing
