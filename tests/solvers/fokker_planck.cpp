// Each scheme's order, conservation of mass, and the agreement of the forward and backward equations.
#include "fokker_planck/fitted.hpp"
#include "fokker_planck/stepping.hpp"
#include "grid/start.hpp"
#include "linear/chebyshev.hpp"
#include "markov/rational_step.hpp"
#include "sgdcast/density.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

// drift = push - pull x, with a constant diffusion.
struct Linear final : DriftDiffusion {
  Matrix pull;
  Vector spread;
  double push = 0;

  Linear(size_t d, View pulls, Vector diffusion) : pull(square_matrix(pulls, d)), spread(std::move(diffusion)) {}
  size_t dimension() const override { return pull.rows; }

  void coefficients(double /*time*/, View points, Span drift, Span diffusion) const override {
    Matrix x(pull.rows, points.size() / pull.rows);
    std::ranges::copy(points, x.values.begin());
    std::ranges::transform(multiply(pull, x).values, drift.begin(), [&](double value) { return push - value; });
    for (size_t k = 0; k < diffusion.size(); ++k) diffusion[k] = spread[k / x.columns];
  }
};

// The same with a diffusion that varies, in the entries that `varies` marks.
struct Uneven final : DriftDiffusion {
  Linear even;
  std::vector<bool> varies;

  Uneven(Linear model, std::vector<bool> entries) : even(std::move(model)), varies(std::move(entries)) {}
  size_t dimension() const override { return even.dimension(); }

  void coefficients(double time, View points, Span drift, Span diffusion) const override {
    even.coefficients(time, points, drift, diffusion);
    const size_t count = points.size() / dimension();
    for (size_t k = 0; k < diffusion.size(); ++k)
      diffusion[k] *= varies[k / count] ? 1 + 0.1 * std::sin(points[k % count] + points.last(count)[k % count]) : 1;
  }
};

const Observer no_observer;
const HigherTerms no_higher_terms;

// The rate of change of a Gaussian under the model, by a central difference along its exact moment equations.
Vector gaussian_rate(const Linear& model, const Grid& grid, const Vector& mean, const Vector& covariance) {
  const size_t d = mean.size();
  const Matrix pulled = multiply(model.pull, square_matrix(covariance, d));
  Vector rate(grid.size());
  for (const double h : {-1e-5, 1e-5}) {
    Vector m = mean;
    Vector c = covariance;
    add_scaled(m, -h, multiply(model.pull, mean));
    for (size_t k = 0; k < c.size(); ++k) c[k] += h * (2 * model.spread[k] - pulled.values[k] - pulled(k % d, k / d));
    add_scaled(rate, 1 / (2 * h), gaussian_masses(grid, m, c, 8));
  }
  return rate;
}

double truncation_error(const Linear& model, Flux flux, size_t half, size_t cells) {
  const size_t d = model.dimension();
  const Grid grid{std::vector<Axis>(d, {-8, 8, cells})};
  const Vector mean(d, 0.3);
  const Vector covariance = d == 1 ? Vector{0.8} : Vector{0.8, 0.2, 0.2, 0.9};
  Effort effort(inf, no_observer);
  FluxOperator op(model, no_higher_terms, grid, flux, effort, half);
  op.set_time(0);
  Vector rate(grid.size());
  op.apply(gaussian_masses(grid, mean, covariance, 8), rate);
  CHECK(std::abs(sum(rate)) < 1e-12);
  return distance_l1(rate, gaussian_rate(model, grid, mean, covariance));
}

Linear line() { return {1, Vector{1}, {0.5}}; }
Linear plane() { return {2, Vector{1, 0.7, -0.4, 0.6}, {0.5, 0.3, 0.3, 0.4}}; }
Linear space() {
  return {3, Vector{1, 0.7, 0.2, -0.4, 0.6, 0, 0.1, 0.3, 1}, {0.5, 0.3, 0, 0.3, 0.4, 0.1, 0, 0.1, 0.6}};
}

double l1_error(const Group& group, double mean, double variance) {
  const Vector& x = group.at("w1").values;
  const View density = View(group.at("density").values).last(x.size());
  double error = 0;
  for (size_t k = 1; k + 1 < x.size(); ++k) {
    error += std::abs(density[k] - std::exp(-square(x[k] - mean) / (2 * variance)) / std::sqrt(2 * pi * variance)) *
             (x[k + 1] - x[k - 1]) / 2;
  }
  return error;
}

Vector by_taylor_steps(FluxOperator& op, Vector masses, double time) {
  const size_t steps = ceil_size(op.stiffness() * time / 2);
  Vector rate(masses.size());
  for (size_t step = 0; step < steps; ++step) {
    Vector term = masses;
    for (int power = 1; power < 24; ++power) {
      op.apply(term, rate);
      scale(term = rate, time / steps / power);
      add_scaled(masses, 1, term);
    }
  }
  return masses;
}

TEST_CASE("the fluxes have their order in space, with cross terms and a rotating drift too") {
  for (const Linear& model : {line(), plane()}) {
    for (size_t half = 1; half <= 4; ++half) {
      const double order = std::log2(truncation_error(model, Flux::central, half, 80) /
                                     truncation_error(model, Flux::central, half, 160));
      CHECK(order == near(2.0 * half, 0.04));
    }
    CHECK(std::log2(truncation_error(model, Flux::fitted, 1, 160) / truncation_error(model, Flux::fitted, 1, 320)) ==
          near(2, 0.05));
  }
}

TEST_CASE("Crank-Nicolson has order 2 in time, and the rational step order 8") {
  const Linear model = line();
  const Grid grid{{{-8, 8, 48}}};
  Effort effort(inf, no_observer);
  FluxOperator op(model, no_higher_terms, grid, Flux::central, effort);
  op.set_time(0);
  const Vector start = gaussian_masses(grid, Vector{1}, Vector{0.8}, 8);
  const Vector exact = by_taylor_steps(op, start, 1);
  const auto trapezoid = [&](size_t steps) {
    Vector masses = start;
    crank_nicolson(op, false, masses, 0, 1, steps);
    return distance_l1(masses, exact);
  };
  const auto rational = [&](size_t steps) {
    Vector masses = start;
    const auto resolvent = op.resolvent(RationalStep::shift(1.0 / steps), 1);
    for (size_t k = 0; k < steps; ++k) RationalStep::take(*resolvent, 1.0 / steps, masses);
    return distance_l1(masses, exact);
  };
  CHECK(std::log2(trapezoid(64) / trapezoid(128)) == near(2, 0.05));
  CHECK(std::log2(rational(12) / rational(24)) == near(8, 0.08));
}

TEST_CASE("the Chebyshev series keeps its tolerance, also off its interval and when little mass is left") {
  const Linear whirl(2, Vector{0.2, 4, -4, 0.2}, {0.1, 0, 0, 0.1});
  for (int draw = 0; draw < 12; ++draw) {
    CAPTURE(draw);
    const Linear model = draw % 2 == 0 ? plane() : whirl;
    const Wall wall = std::array{Wall::reflecting, Wall::absorbing, Wall::periodic}[draw % 3];
    const Grid grid{std::vector<Axis>(2, {.low = -1, .high = 1, .cells = 16, .walls = {wall, wall}})};
    Effort effort(inf, no_observer);
    FluxOperator op(model, no_higher_terms, grid, draw < 6 ? Flux::central : Flux::fitted, effort);
    op.set_time(0);
    const Vector start = gaussian_masses(grid, Vector{0.3, 0.1}, Vector(4), 2);
    const Vector exact = by_taylor_steps(op, start, 6);
    for (const auto& [tolerance, share] : {std::pair(1e-4, 1.0), {1e-9, 1.0}, {1e-6, 0.7}}) {
      ChebyshevExponential series([&](View x, Span y) { op.apply(x, y); }, share * op.stiffness(), [](View) {});
      Vector masses = start;
      const double estimate = series.advance(masses, 6, tolerance).error;
      CHECK(distance_l1(masses, exact) < 10 * tolerance * sum_abs(exact));
      CHECK(distance_l1(masses, exact) < 3 * estimate + 1e-12);
      if (wall != Wall::absorbing) CHECK(sum(masses) == near(1, 1e-10));
    }
  }
}

TEST_CASE("the series gives the exponential of a diagonal, and its thirds, for the shortest and the longest steps") {
  const Vector rates{0, 1e-6, 1e-3, 0.03, 0.4, 0.9, 1};
  const auto error = [&](View x, double time) {
    double total = 0;
    for (size_t k = 0; k < x.size(); ++k) total += std::abs(x[k] - std::exp(-rates[k] * time));
    return total;
  };
  const LinearMap decay = [&](View x, Span y) {
    for (size_t k = 0; k < x.size(); ++k) y[k] = -rates[k] * x[k];
  };
  for (int power = -100; power <= 20; ++power) {
    const double time = std::ldexp(1.3, power);
    CAPTURE(time);
    std::vector<Vector> seen;
    Vector x(rates.size(), 1);
    ChebyshevExponential(decay, 1, [&](View state) {
      seen.emplace_back(state.begin(), state.end());
    }).advance(x, time, 1e-10);
    CHECK(error(x, time) < 1e-8);
    if (time < 100) continue;
    REQUIRE(seen.size() == 3);
    for (size_t part = 0; part < 3; ++part) CHECK(error(seen[part], time * (part + 1) / 3) < 1e-7);
  }
}

TEST_CASE("the terms of one step give what a probe reads at every time within it") {
  const Vector rates{0, 0.01, 0.3, 2, 40};
  const LinearMap decay = [&](View x, Span y) {
    for (size_t k = 0; k < x.size(); ++k) y[k] = -rates[k] * x[k];
  };
  Matrix probes(2, rates.size(), 1);
  std::ranges::copy(rates, probes.row(1).begin());
  Vector x(rates.size(), 1);
  const ChebyshevExponential::Trace trace = ChebyshevExponential(decay, 40, {}).trace(x, 30, 1e-11, probes);
  CHECK(trace.length == 30);
  for (const double time : {0.0, 1e-9, 1e-3, 0.2, 7.0, 30.0}) {
    std::ranges::transform(rates, x.begin(), [&](double rate) { return std::exp(-rate * time); });
    CHECK(distance_l1(trace.at(time), multiply(probes, x)) < 1e-8);
  }
}

TEST_CASE("the series takes about twice the products on a grid that is twice as fine") {
  const auto products = [](size_t cells) {
    const Linear model = plane();
    const Grid grid{std::vector<Axis>(2, {-4, 4, cells})};
    Effort effort(inf, no_observer);
    FluxOperator op(model, no_higher_terms, grid, Flux::central, effort);
    op.set_time(0);
    Vector masses = gaussian_masses(grid, Vector{1, 0}, Vector{0.1, 0, 0, 0.1}, 8);
    const double before = effort.spent();
    ChebyshevExponential([&](View x, Span y) { op.apply(x, y); }, op.stiffness(), [](View) {}).advance(masses, 1, 1e-6);
    return (effort.spent() - before) / op.cost();
  };
  CHECK(products(128) / products(64) == near(2, 0.1));
}

TEST_CASE("the assembled operator is the matrix-free one, at every kind of wall") {
  for (size_t draw = 0; draw < 12; ++draw) {
    CAPTURE(draw);
    const Linear model = draw % 2 == 0 ? plane() : space();
    const Wall wall = std::array{Wall::reflecting, Wall::absorbing, Wall::periodic}[draw % 3];
    Grid grid{{{-1, 1, 11}, {.low = -1, .high = 2, .cells = 9, .map = {0, draw % 4 < 2 ? 0 : 0.8}}, {-1, 1, 5}}};
    grid.axes.resize(model.dimension());
    grid.axes[draw < 6 ? 0 : model.dimension() - 1].walls = {wall, wall};
    Effort effort(inf, no_observer);
    FluxOperator op(model, no_higher_terms, grid, Flux::central, effort);
    op.set_time(0);
    Vector masses(grid.size());
    for (size_t k = 0; k < masses.size(); ++k) masses[k] = 2 + std::sin(1.7 * k * k);
    Vector direct(masses.size());
    Vector assembled(masses.size());
    op.apply(masses, direct);
    op.chain().forward(masses, assembled);
    CHECK(relative_error(assembled, direct) < 1e-12);
    if (wall != Wall::absorbing) CHECK(std::abs(sum(direct)) < 1e-12 * sum_abs(direct));

    make_resolvent(op.chain(), grid, 3, effort)->forward(assembled = masses);
    op.apply(assembled, direct);
    add_scaled(direct, -3, assembled);
    scale(direct, -1);
    CHECK(relative_error(direct, masses) < 1e-10);
  }
}

TEST_CASE("the sweep is the assembled operator on every shape of grid, and on any number of threads") {
  const std::vector<std::vector<size_t>> shapes{{4},        {7},       {9},         {11},         {12},
                                                {30},       {4, 5},    {8, 10},     {45, 43},     {700, 13},
                                                {131, 190}, {5, 4, 6}, {13, 9, 14}, {10, 21, 20}, {33, 29, 40}};
  size_t draw = 0;
  for (const std::vector<size_t>& cells : shapes) {
    for (const Wall wall : {Wall::reflecting, Wall::absorbing, Wall::periodic}) {
      ++draw;
      CAPTURE(draw);
      const size_t d = cells.size();
      std::vector<bool> varies(d * d);
      for (size_t k = 0; k < d * d; ++k) varies[k] = (draw / 2 + k / d + k % d) % 3 == 0;
      const Uneven model(d == 1 ? line() : d == 2 ? plane() : space(), varies);
      Grid grid;
      for (const size_t count : cells)
        grid.axes.push_back({.low = -1, .high = 2, .cells = count, .walls = {wall, wall}});
      Vector masses(grid.size());
      for (size_t k = 0; k < masses.size(); ++k) masses[k] = 2 + std::sin(1.7 * k * k);
      Vector assembled(masses.size());
      for (const int threads : {1, 3}) {
        Effort effort(inf, no_observer, threads);
        FluxOperator op(model, no_higher_terms, grid, Flux::central, effort);
        op.set_time(0);
        if (threads == 1) op.chain().forward(masses, assembled);
        Vector direct(masses.size());
        op.apply(masses, direct);
        CHECK(relative_error(direct, assembled) < 1e-12);
      }
    }
  }
}

TEST_CASE("a large grid gives the same bits on any number of threads") {
  for (const Linear& model : {plane(), space()}) {
    const size_t d = model.dimension();
    const auto solved = [&](int threads) {
      const GridOptions options{
          .bounds = Box(d, {-3, 3}), .cells = std::vector<size_t>(d, d == 2 ? 250 : 41), .threads = threads};
      return solve_density(model, {Vector(d, 0.3), {}, {0.02, 0.05}}, options);
    };
    const Result alone = solved(1);
    for (const int threads : {2, 5}) {
      const Result shared = solved(threads);
      for (const char* name : {"density", "error_estimate"})
        CHECK(values(shared, "fokker_planck", name) == values(alone, "fokker_planck", name));
    }
  }
}

TEST_CASE("on random problems every integrator keeps the mass, and errs by under three times its estimate") {
  for (int draw = 1; draw <= 12; ++draw) {
    const auto uniform = [&](double salt) { return std::fmod(std::sqrt(salt) * draw, 1.0); };
    const double pull = std::pow(10, 2 * uniform(2) - 1);
    const double diffusion = std::pow(10, 3 * uniform(3) - 2);
    const double time = (0.2 + 2 * uniform(5)) / pull;
    const double start = 3 * uniform(7);
    const double variance = draw % 2 == 0 ? 0 : 0.1 * uniform(11);
    const double decay = std::exp(-pull * time);
    const GridOptions options{.tolerance = std::pow(10, -2 - 3 * uniform(13)),
                              .integrator = static_cast<TimeIntegrator>(draw % 3)};
    const Result result = solve_density(Linear(1, Vector{pull}, {diffusion}), {{start}, {variance}, {time}}, options);
    const double estimate = scalar(result, "fokker_planck", "error_estimate");
    CAPTURE(draw);
    CHECK(result.warnings.empty());
    CHECK(estimate <= options.tolerance);
    CHECK(l1_error(result.groups[0], start * decay,
                   variance * decay * decay + diffusion / pull * (1 - decay * decay)) <= 3 * estimate);
    CHECK(values(result, "fokker_planck", "mass")[0] == near(1, 1e-8));
  }
}

TEST_CASE("the mass left by the forward equation is the survival, and its integral the backward equation's mean time") {
  Linear model = line();
  model.push = 0.5;
  DensityProblem problem{{0}, {}, {}};
  for (int k = 1; k <= 400; ++k) problem.times.push_back(k / 10.0);
  const GridOptions box{.bounds = {{-5, 1}}, .walls = {{Wall::reflecting, Wall::absorbing}}, .tolerance = 1e-4};
  const Condition target = [](View x, Span inside) {
    std::ranges::transform(x, inside.begin(), [](double value) { return value >= 1; });
  };
  const Vector mass = values(solve_density(model, problem, box), "fokker_planck", "mass");
  const Result passage = solve_passage(model, problem, target, box);
  CHECK(relative_error(mass, values(passage, "fokker_planck", "survival")) < 2e-4);
  CHECK(0.1 * (0.5 + sum(mass)) == near(scalar(passage, "fokker_planck", "mean_time"), 3e-4));
  for (const TimeIntegrator integrator : {TimeIntegrator::crank_nicolson, TimeIntegrator::cvode}) {
    const Result other = solve_passage(model, problem, target, {box.bounds, box.walls, {}, 1e-3, integrator});
    CHECK(relative_error(values(other, "fokker_planck", "survival"), mass) < 1e-3);
  }
}

TEST_CASE("the mean exit time from a disc is (r^2 - |x|^2) / (4 D)") {
  const Condition outside = [](View x, Span inside) {
    for (size_t k = 0; k < inside.size(); ++k) inside[k] = square(x[k]) + square(x[inside.size() + k]) >= 1 ? 1 : 0;
  };
  const Result result = solve_passage(Linear(2, Vector(4), {0.5, 0, 0, 0.5}), {{0.3, 0.1}, {}, {0.3}}, outside,
                                      {.bounds = {{-1.1, 1.1}, {-1.1, 1.1}}, .tolerance = 0.02});
  CHECK(scalar(result, "fokker_planck", "mean_time") == near(0.45, 1e-3));
}

TEST_CASE("a two-dimensional equilibrium solves the Lyapunov equation") {
  const Linear model = plane();
  const Result result = solve_density(model, {{0, 0}});
  const Matrix pulled = multiply(model.pull, square_matrix(values(result, "fokker_planck", "covariance"), 2));
  CHECK(relative_error(Vector{pulled(0, 0), (pulled(0, 1) + pulled(1, 0)) / 2, pulled(1, 1)}, Vector{0.5, 0.3, 0.4}) <
        1e-3);
  CHECK(result.warnings.empty());
}

}  // namespace
}  // namespace sgdcast::testing
