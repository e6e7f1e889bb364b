// The moments and the draws of a sampled update.
#include "competitive/competitive.hpp"
#include "grid/wells.hpp"
#include "support.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("competitive learning's closed-form moments are the averages of its update") {
  const SampledUpdate update = competitive_update(1.1, 0.8);
  const Vector points{0.3, -0.05, 0.1, 0.2};
  const Matrix closed = Averager(update, update.moments).means(points);
  const std::vector<Formula>& h = update.direction;
  CHECK(relative_error(Averager(update, {h[0], h[1], h[0] * h[0], h[0] * h[1], h[1] * h[0], h[1] * h[1]}, 250000)
                           .means(points)
                           .values,
                       closed.values) < 1e-4);
}

TEST_CASE("the chain's draws, its diffusion and its Taylor coefficients have the jump moments of LMS") {
  const SampledUpdate update{
      {parse_formula("(e - w*x)*x", scope_of({"w", "x", "e"}))}, {}, {Law::normal(0, 1), Law::normal(0, 2)}};
  const Rule rule{.rate = constant_schedule(0.1)};
  const auto chain = update_chain(update, rule);
  const Vector w{0.7};
  for (const auto& view : {chain->approximation(), chain->UpdateChain::approximation()}) {
    Vector drift(1);
    Vector diffusion(1);
    view->coefficients(0, w, drift, diffusion);
    CHECK(drift[0] == near(-0.07, 1e-6));
    CHECK(diffusion[0] == near(0.005 * (4 + 3 * 0.49), 1e-6));
  }
  CHECK(relative_error(jump_moment_series(update, 0, 2).row(2), Vector{4, 0, 3}) < 1e-12);
}

TEST_CASE("the draws for a plane have the jump's moments, and leave out only what is allowed") {
  const Scope scope = scope_of({"x", "y", "a", "u", "b"});
  const SampledUpdate update{{parse_formula("a*b*u - x", scope), parse_formula("b", scope)},
                             {},
                             {Law::normal(1, 2), Law::uniform(0, 1), Law::normal(0, 1)}};
  const auto chain = update_chain(update, {.rate = constant_schedule(1)});
  for (const auto& [rarest, tolerance] : {std::pair(0.0, 1e-6), {1e-6, 2e-4}}) {
    Draws draws = chain->bulk_draws(8000, 100, rarest);
    Matrix jumps(2, draws.weights.size());
    draws.fill(1, Vector{0.5, 0}, jumps.values);
    CHECK(max_abs(jumps.row(1)) > (rarest > 0 ? 4.9 : 8));
    for (double& jump : jumps.values) jump *= jump;
    CHECK(dot(jumps.row(0), draws.weights) == near(5.0 / 3 + 0.25, tolerance));
    CHECK(dot(jumps.row(1), draws.weights) == near(1, tolerance));
  }
}

TEST_CASE("turned draws are others with the same moments, and a number always gives the same ones") {
  const Scope scope = scope_of({"x", "y", "a", "u", "b"});
  const SampledUpdate update{{parse_formula("a*b*u - x", scope), parse_formula("b", scope)},
                             {},
                             {Law::normal(1, 2), Law::uniform(0, 1), Law::normal(0, 1)}};
  const auto chain = update_chain(update, {.rate = constant_schedule(1)});
  Draws draws = chain->bulk_draws(8000, 100, 0);
  const auto squares = [&](double number) {
    draws.turn(number);
    Matrix jumps(2, draws.weights.size());
    draws.fill(1, Vector{0.5, 0}, jumps.values);
    for (double& jump : jumps.values) jump *= jump;
    return jumps;
  };
  const Matrix first = squares(1);
  for (const double number : {2.0, -77.0, 3e9}) {
    const Matrix other = squares(number);
    CHECK(distance_l1(other.values, first.values) > 0.1 * sum(first.values));
    CHECK(dot(other.row(0), draws.weights) == near(5.0 / 3 + 0.25, 1e-5));
    CHECK(dot(other.row(1), draws.weights) == near(1, 1e-5));
  }
  CHECK(squares(1).values == first.values);
}

TEST_CASE("a jump in the sum of several normal draws has its probability wherever it lies") {
  const SampledUpdate update{
      {parse_formula("a + b + c + d > w", scope_of({"w", "a", "b", "c", "d"}))}, {}, std::vector(4, Law::normal(0, 1))};
  const auto chain = update_chain(update, {.rate = constant_schedule(1)});
  Draws draws = chain->draws(5e4, 200);
  Vector jumps(draws.weights.size());
  for (const double w : {0.01, 0.1, 0.3, 1.0}) {
    draws.fill(1, Vector{w}, jumps);
    CHECK(dot(jumps, draws.weights) == near(std::erfc(w / std::sqrt(8)) / 2, 0.01));
  }
}

TEST_CASE("a thin band and a far well are found though one row in thousands makes them") {
  for (const size_t odd : {0, 1234, 2999}) {
    CAPTURE(odd);
    Matrix rows(3000, 2);
    for (size_t k = 0; k < rows.rows; ++k) rows(k, 0) = std::sin(k);
    rows(odd, 1) = 1;
    const auto model = [&](const char* formula) {
      return UpdateDiffusion({{parse_formula(formula, scope_of({"w", "y", "odd"}))}, rows},
                             {.rate = constant_schedule(0.01)}, DiffusionForm::variance);
    };
    const std::vector<Spot> spots =
        narrow_features(model("tanh(y - w) + 300*odd*exp(-((w - 0.1)/1e-4)^2)"), {{-20, 20}}, 0, 1e-3, Paths::jump);
    REQUIRE(!spots.empty());
    CHECK(std::abs(std::ranges::min(spots, {}, &Spot::widths).centre[0] - 0.1) < 1e-3);
    rows(odd, 0) = 700;
    const std::vector<Well> wells = find_wells(model("(y - w)*exp(-(y - w)^2/4) - 1e-9*w"), {{-1, 1}}, {});
    REQUIRE(wells.size() == 2);
    CHECK(std::abs(wells[1].centre[0] - 700) < 0.01);
  }
}

TEST_CASE("the enclosure of each sample is that of its own formula") {
  const Program program({parse_formula("if(y < w, sin(w*y)^2, exp(w)/(3 + y)) - abs(w - y)", scope_of({"w", "y"}))});
  Matrix samples(1, 150);
  Random(1, 0).fill_normal(samples.values);
  const std::vector<Extremes> each = enclose_each(program, {{0.2, 0.5}}, samples);
  for (size_t k = 0; k < samples.columns; ++k) {
    const Extremes own = enclose(program, std::array{Extremes{0.2, 0.5}, Extremes{samples(0, k), samples(0, k)}})[0];
    CHECK(std::pair(each[k].low, each[k].high) == std::pair(own.low, own.high));
  }
}

TEST_CASE("a far well of a long table lies where all its rows put it") {
  Matrix rows(3001, 1);
  for (size_t k = 0; k < rows.rows; ++k) rows(k, 0) = square(k / 1000.0);
  const SampledUpdate update{{parse_formula("y - w + 1e4*(w > 5e3)", scope_of({"w", "y"}))}, rows};
  const UpdateDiffusion model(update, {.rate = constant_schedule(1e-6)}, DiffusionForm::variance);
  const std::vector<Well> wells = find_wells(model, {{-1, 1}}, {});
  REQUIRE(wells.size() == 2);
  CHECK(wells[0].centre[0] == near(3.0005, 1e-6));
  CHECK(wells[1].centre[0] - 1e4 == near(3.0005, 1e-6));
}

}  // namespace
}  // namespace sgdcast::testing
