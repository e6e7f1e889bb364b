// The ladder and the loop for bounds, on a made-up scheme whose error is known.
#include "refine/bounds.hpp"
#include "refine/density.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

const Observer no_observer;

Grid line(size_t cells = 16) { return {{{-1, 1, cells}}}; }

// Its answer is 1 + error(width of a cell), for an effort of one a cell.
Scheme<double> made_up(const std::function<double(double)>& error, double order) {
  return {.solve =
              [error](const Grid& grid, Effort& effort) {
                effort.spend(grid.size());
                return 1 + error(grid.axes[0].step());
              },
          .distance = [](double a, double b) { return std::abs(a - b); },
          .order = order};
}

Solved<double> climbed(const Scheme<double>& scheme, const Policy& policy, double limit = inf, size_t cells = 16) {
  Effort effort(limit, no_observer);
  return Ladder(scheme, line(cells), policy, effort).climb();
}

TEST_CASE("the ladder converges, and its estimate is the safety factor times the true error") {
  for (const double order : {2.0, 3.0, 4.0}) {
    const auto [answer, grid, summary] =
        climbed(made_up([&](double h) { return std::pow(h, order); }, order), {.tolerance = 1e-7});
    CHECK(summary.stop == Stop::converged);
    CHECK(summary.error <= 1e-7);
    CHECK(summary.error == near(Policy::safety * (answer - 1), 0.05));
    CHECK(summary.rungs.back().cells == grid.size());
    CHECK(summary.rungs[summary.rungs.size() - 2].error > 1e-7);
  }
}

TEST_CASE("an order that a scheme claims but does not show is not believed") {
  const Solved<double> solved = climbed(made_up([](double h) { return h; }, 4), {.tolerance = 1e-3});
  CHECK(solved.answer - 1 < solved.summary.error);
}

TEST_CASE("a shortened last step saves cells, and its estimate is as safe") {
  size_t saved = 0;
  for (const double order : {2.0, 4.5, 8.0}) {
    for (double tolerance = 1e-3; tolerance > 1e-7; tolerance /= 3) {
      const Scheme<double> scheme = made_up([&](double h) { return std::pow(10 * h, order); }, high_order);
      const Solved<double> whole = climbed(scheme, {.tolerance = tolerance}, inf, 160);
      const auto [answer, grid, summary] = climbed(scheme, {.tolerance = tolerance, .shortens = true}, inf, 160);
      CHECK(summary.stop == Stop::converged);
      CHECK(summary.error > 0.9 * Policy::safety * (answer - 1));
      CHECK(summary.rungs.size() <= whole.summary.rungs.size() + 1);
      saved += grid.size() < whole.grid.size() ? 1 : 0;
    }
  }
  CHECK(saved > 8);
}

TEST_CASE("effort that is too little for a whole step pays for a short one, if that meets the tolerance") {
  Scheme<double> scheme = made_up({}, 4);
  scheme.solve = [](const Grid& grid, Effort& effort) {
    effort.spend(square(grid.size()));
    return 1 + std::pow(grid.axes[0].step(), 4);
  };
  constexpr double limit = 10'500;  // The grids of 16 to 54 cells take 5,044, and that of 81 would take 6,561.
  const auto [answer, grid, summary] = climbed(scheme, {.tolerance = 2.2e-6}, limit);
  CHECK(summary.stop == Stop::converged);
  CHECK(summary.error == near(Policy::safety * (answer - 1), 0.05));
  CHECK(climbed(scheme, {.tolerance = 1e-7}, limit).grid.size() == 54);
}

TEST_CASE("the order is read from steps of unequal length") {
  const auto error = [](double level) { return std::pow(Policy::growth, -3 * level); };
  const Vector changes{error(0) - error(1), error(1) - error(1.5)};
  CHECK(refinement_error(changes, high_order, {1, 0.5}) == near(Policy::safety * error(1.5), 1e-3));
}

TEST_CASE("extrapolation saves cells, but only where the order shows") {
  const auto sharpened = [](Scheme<double> scheme) {
    scheme.extrapolate = [](double coarse, double fine, double gain) { return fine + gain * (fine - coarse); };
    return climbed(scheme, {.tolerance = 1e-5});
  };
  const Scheme<double> second = made_up([](double h) { return h * h + h * h * h; }, 2);
  CHECK(sharpened(second).grid.size() < climbed(second, {.tolerance = 1e-5}).grid.size() / 2);
  CHECK(std::abs(sharpened(second).answer - 1) < 1e-5);
  CHECK(std::abs(sharpened(made_up([](double h) { return h / 100; }, 2)).answer - 1) < 1e-5);
}

TEST_CASE("the ladder says when it stalls, runs out of effort, or fails") {
  const Solved<double> noisy =
      climbed(made_up([sign = 1.0](double /*h*/) mutable { return (sign = -sign) * 1e-4; }, 2), {.tolerance = 1e-6});
  CHECK(noisy.summary.stop == Stop::stalled);
  CHECK(noisy.summary.error > 1e-4);

  const Solved<double> dear = climbed(made_up(square, 2), {.tolerance = 1e-9}, 1000);
  CHECK(dear.summary.stop == Stop::out_of_effort);
  CHECK(dear.answer - 1 < dear.summary.error);

  const auto works = [](double finest, double coarsest) {
    return made_up([=](double h) { return h < finest || h > coarsest ? throw SolverError("no") : h * h; }, 2);
  };
  CHECK(climbed(works(0.02, 1), {.tolerance = 1e-9}).summary.stop == Stop::failed);
  CHECK(climbed(works(0, 0.05), {.tolerance = 1e-4}).summary.stop == Stop::converged);
  CHECK_THROWS_AS(climbed(works(1, 1), {.tolerance = 1e-4}), SolverError);
}

TEST_CASE("if the work runs out before the third grid, coarser ones give the error") {
  for (const double limit : {70, 220}) {
    const Solved<double> solved = climbed(made_up(square, 4), {.tolerance = 1e-9}, limit, 64);
    CHECK(solved.summary.stop == Stop::out_of_effort);
    CHECK(solved.grid.size() == (limit < 100 ? 64 : 96));
    CHECK(solved.summary.error == near(Policy::safety * (solved.answer - 1), 0.1));
  }
}

TEST_CASE("the ladder stops short of a grid with too many cells") {
  const Solved<double> solved = climbed(made_up(square, 2), {.tolerance = 1e-9, .most_cells = 100});
  CHECK(solved.summary.stop == Stop::out_of_effort);
  CHECK(solved.grid.size() == 81);
}

TEST_CASE("a change that dips by luck is not taken for convergence") {
  CHECK(refinement_error(Vector{1e-2, 1e-9}, 2) > 1e-3);
  CHECK(refinement_error(Vector{1e-2, 1e-9}, 0) > 1e-3);
  CHECK(refinement_error(Vector{5e-2, 1e-9}, 4, {}, {.may_dip = true}) > 1e-3);
}

TEST_CASE("changes of order one are no stall, and bounds are not judged on dear grids") {
  const auto smeared = [sign = 1.0](double h) mutable { return h > 1e-4 ? (sign = -sign) / 2 : h * h; };
  CHECK(climbed(made_up(smeared, 2), {.tolerance = 1e-6}).summary.stop == Stop::converged);
  const Policy policy{.tolerance = 1e-3, .rough_tolerance = 1e-2};
  CHECK(verdict({{}, {100, 0.1, 0.2, 2 * Policy::dear}}, true, policy) == Stop::converged);
  CHECK(verdict({{}, {100, 0.1, 0.2, 2 * Policy::dear}}, false, policy) == std::nullopt);
}

TEST_CASE("the next grid's work is foreseen from the last three, and is at least that of its cells") {
  const auto growth = [](double first, double second, double third) {
    return foreseen_effort({{.effort = first}, {.effort = second}, {.effort = third}}, 1, 2) / third;
  };
  CHECK(growth(1e3, 1e3, 1e5) == near(std::pow(1.5, 3), 1e-12));
  CHECK(growth(1e3, 7e3, 49e3) > 5);
  CHECK(growth(1e3, 7e3, 49e3) <= 7);
}

TEST_CASE("a variance far from zero is not taken from the raw moments") {
  DensitySolution solution{.mean = {1e9}, .covariance = {1}};
  solution.set_moments({1e9, 1e18 + 1}, std::nullopt);
  CHECK(solution.covariance[0] == 1);
}

TEST_CASE("a fixed grid is the last of three") {
  const Solved<double> solved = climbed(made_up(square, 2), {.tolerance = 1e-6, .is_fixed = true}, inf, 90);
  REQUIRE(solved.summary.rungs.size() == 3);
  CHECK(solved.summary.rungs[0].cells == 40);
  CHECK(solved.grid.size() == 90);
  CHECK(solved.summary.error == near(Policy::safety * square(2.0 / 90), 1e-6));
}

TEST_CASE("a ripple keeps the ladder climbing until it is gone, or proves to last") {
  Scheme<double> scheme = made_up(square, 2);
  const size_t plain = climbed(scheme, {.tolerance = 1e-2}).grid.size();
  scheme.quality = [](double answer) { return Quality{.ripple = answer - 1}; };
  CHECK(climbed(scheme, {.tolerance = 1e-2}).grid.size() > plain);
  scheme.quality = [](double /*answer*/) { return Quality{.ripple = 0.1}; };
  CHECK(climbed(scheme, {.tolerance = 1e-2}).grid.size() == plain);
}

TEST_CASE("guessed bounds are widened until they do not matter, and given ones are only judged") {
  using Kind = Bounds<double>::Kind;
  Scheme<double> scheme = made_up(square, 2);
  scheme.solve = [](const Grid& grid, Effort& /*effort*/) {
    return 1 + square(grid.axes[0].step()) + std::exp(-grid.axes[0].edge(1));
  };
  const auto within = [&](Kind kind, int widenings) {
    const Bounds<double> bounds{
        .kind = kind,
        .widen =
            [](Solved<double> solved, int /*round*/) {
              solved.grid.axes[0].widen(1, {0.5, 0});
              return solved.grid;
            },
        .goes_on = [](double narrow, const Solved<double>& wider) { return narrow - wider.answer > 1e-5; }};
    Effort effort(inf, no_observer);
    return refine(scheme, bounds, line(), {.tolerance = 1e-4, .rough_tolerance = 0.1, .widenings = widenings}, effort);
  };
  CHECK(within(Kind::guessed, 20).answer == near(1, 1e-4));
  CHECK_FALSE(within(Kind::guessed, 20).summary.bounds_matter);
  CHECK(within(Kind::guessed, 2).summary.bounds_matter);
  CHECK(within(Kind::given, 20).summary.bounds_matter);
  CHECK(within(Kind::given, 20).grid.axes[0].edge(1) == 1);
  CHECK_FALSE(within(Kind::walls, 20).summary.bounds_matter);
}

}  // namespace
}  // namespace sgdcast::testing
