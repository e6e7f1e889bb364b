// Densities, equilibria and passage times of learning models, against closed forms and the true update.
#include "grid/grid.hpp"
#include "lms/equilibrium.hpp"
#include "whole/planes.hpp"

namespace sgdcast::testing {
namespace {

std::string lms(double rate, const std::string& rest) {
  return "model = { kind = 'lms', eigenvalues = [4.0], noise_variance = 1 }\nrule.learning_rate = " +
         std::to_string(rate) + "\n" + rest;
}

TEST_CASE("the LMS equilibrium has the moments of Orr 3.41 and 3.42, by closed form and on the exact chain's grid") {
  const double m = 0.08;
  const double second = 0.02 / (2 - 3 * m);
  const double fourth =
      square(0.02) * 3 * (2 - 6 * m + 21 * m * m) / ((2 - 3 * m) * (4 - 18 * m + 60 * m * m - 105 * m * m * m));
  const Result closed = answer(lms(0.02,
                                   "question = { kind = 'equilibrium', methods = ['exact', 'fokker_planck', "
                                   "'perturbation'] }\nperturbation.order = 4"));
  CHECK(values(closed, "exact", "moment")[1] == near(second, 1e-12));
  CHECK(values(closed, "exact", "moment")[3] == near(fourth, 1e-12));
  CHECK(values(closed, "perturbation", "moment")[1] == near(second, 1e-4));
  CHECK(scalar(closed, "fokker_planck", "tail_exponent") == near(1 + 2 / (3 * m), 1e-10));
  const Result typed = answer(R"(
    model = { kind = 'custom', state = ['w'], loss = '(e - (w - 3)*x)^2/2', random = { x = { law = 'normal', std = 2 }, e = { law = 'normal' } } }
    rule.learning_rate = 0.02
    question = { kind = 'equilibrium', methods = ['exact', 'perturbation'] }
    perturbation.order = 4)");
  CHECK(values(typed, "exact", "mean")[0] == near(3, 1e-6));
  CHECK(values(typed, "exact", "covariance")[0] == near(second, 1e-3));
  CHECK(relative_error(values(typed, "perturbation", "hermite_coefficient"),
                       values(closed, "perturbation", "hermite_coefficient")) < 1e-8);
}

TEST_CASE("the tail exponent is 2 at the mean-square limit, and 0 where no equilibrium exists") {
  CHECK(lms_tail_exponent(Law::normal(0, 1), 2.0 / 3) == near(2, 1e-8));
  CHECK(lms_tail_exponent(Law::uniform(-1, 1), 2 * (1.0 / 3) / (1.0 / 5)) == near(2, 1e-8));
  CHECK(lms_tail_exponent(Law::uniform(-1, 1), 1) == inf);
  CHECK(lms_tail_exponent(Law::normal(0, 1), 2.41) > 0);
  CHECK(lms_tail_exponent(Law::normal(0, 1), 2.43) == 0);
  CHECK(answer(lms(0.7, "question = { kind = 'equilibrium', methods = ['exact'] }")).warned("unstable"));
}

TEST_CASE("the exact chain's density has the exact recursion's moments, also under a falling rate") {
  for (const char* rate : {"0.03", "'0.3/(t + 9)'"}) {
    const std::string problem = std::string(
                                    "model = { kind = 'lms', eigenvalues = [2.0], noise_variance = 1 }\nstart.at = "
                                    "0.5\nrule.learning_rate = ") +
                                rate + "\nquestion = { methods = ['exact'], times = [12], kind = ";
    const Result density = answer(problem + "'density' }");
    const Result curve = answer(problem + "'curve' }");
    CHECK(values(density, "exact", "mean")[0] == near(values(curve, "exact", "mean")[0], 1e-4));
    CHECK(values(density, "exact", "covariance")[0] + square(values(density, "exact", "mean")[0]) ==
          near(values(curve, "exact", "mean_square")[0], 1e-3));
  }
}

TEST_CASE("under a rate that creeps, the blended chains keep the exact recursion's moments") {
  const std::string problem =
      "model = { kind = 'lms', eigenvalues = [1.0], noise_variance = 1 }\nstart.at = 1\nrule.learning_rate = '0.05/(1 "
      "+ "
      "t/100)'\nquestion = { methods = ['exact'], times = [30, 400], kind = ";
  const Result density = answer(problem + "'density' }");
  const Result curve = answer(problem + "'curve' }");
  for (size_t j = 0; j < 2; ++j) {
    CHECK(values(density, "exact", "covariance")[j] + square(values(density, "exact", "mean")[j]) ==
          near(values(curve, "exact", "mean_square")[j], 3e-4));
  }
}

TEST_CASE("the exact chain's estimate sees the error of every random variable's quadrature") {
  const std::string problem =
      "question = { kind = 'equilibrium', methods = ['exact'] }\n"
      "grid = { bounds = [[-4, 4]], walls = 'reflecting', ";
  const Result loose = answer(lms(0.3, problem + "tolerance = 0.02 }"));
  const Result fine = answer(lms(0.3, problem + "cells = 600 }"));
  const Vector& density = values(loose, "exact", "density");
  const Vector& reference = values(fine, "exact", "density");
  const Vector sampled = resample({{{-4, 4, reference.size()}}}, reference, {{{-4, 4, density.size()}}});
  double error = 0;
  for (size_t k = 0; k < density.size(); ++k)
    error += 8 * std::abs(density[k] / density.size() - sampled[k] / reference.size());
  CHECK(error < 3 * scalar(loose, "exact", "error_estimate"));
}

TEST_CASE("the third Kramers-Moyal term carries the third cumulant") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['x'], random = { x = { law = 'exponential' } } }
    rule.learning_rate = 0.1
    start = { at = 0, std = 0.4 }
    question = { kind = 'density', times = [40], methods = ['kramers_moyal'] })");
  const Vector& w = values(result, "kramers_moyal", "w");
  double third = 0;
  for (size_t k = 0; k < w.size(); ++k)
    third += values(result, "kramers_moyal", "density")[k] * std::pow(w[k], 3) * (w[1] - w[0]);
  CHECK(third == near(40 * 2 * 1e-3, 5e-3));
}

TEST_CASE("a Kramers-Moyal density that is truly negative keeps its mass and its mean") {
  for (const char* order : {"3", "6", "7"}) {
    const Result result = answer(std::string(R"(
      model = { kind = 'custom', state = ['w'], update = ['x - w'], random = { x = { law = 'exponential' } } }
      rule.learning_rate = 0.1
      start = { at = 1, std = 0.2 }
      question = { kind = 'density', times = [5], methods = ['kramers_moyal'] }
      kramers_moyal.order = )") + order);
    CHECK(values(result, "kramers_moyal", "mass")[0] == near(1, 1e-3));
    CHECK(values(result, "kramers_moyal", "mean")[0] == near(std::exp(-0.5), 2e-3));
  }
}

TEST_CASE("the simulation's own time step resolves the way to the target, and a drift that oscillates") {
  const std::string start = "start.at = 0.3\nsimulation.runs = 2000\nmodel = { kind = 'diffusion', state = ['x'], ";
  const Result exit = answer(start +
                             "drift = ['0'], diffusion = [['0.5']] }\nquestion = { kind = 'passage', target = 'abs(x) "
                             "> 1', until = 1000, methods = ['simulation'] }");
  CHECK(std::abs(scalar(exit, "simulation", "mean_time") - 0.91) < 4 * scalar(exit, "simulation", "mean_time_stderr"));
  const Result shaken = answer(start +
                               "drift = ['3*cos(200*t)'], diffusion = [['1e-8']] }\nquestion = { kind = 'curve', times "
                               "= [1], methods = ['simulation'] }");
  CHECK(values(shaken, "simulation", "mean")[0] - 0.3 == near(0.015 * std::sin(200), 0.01));
}

TEST_CASE("simulated paths of a diffusion obey its walls and find the Fokker-Planck answers") {
  const std::string model =
      "model = { kind = 'diffusion', state = ['x'], drift = ['1 - x'], diffusion = [['0.3 + 0.1*x^2']] "
      "}\nsimulation.runs = 4000\n";
  const Result density = answer(
      model +
      "grid = { bounds = [[-0.5, 1.5]], walls = [['reflecting', 'absorbing']] }\n"
      "question = { kind = 'density', times = [1], regions = ['x < 0.4'], methods = ['fokker_planck', 'simulation'] }");
  for (const char* name : {"mass", "mean", "covariance", "region_mass"})
    CHECK(standard_errors(density.at("simulation"), density.at("fokker_planck"), name) < 4);
  const Result passage = answer(
      model +
      "question = { kind = 'passage', times = [0.5, 1], target = 'x > 1', methods = ['fokker_planck', 'simulation'] }");
  for (const char* name : {"mean_time", "survival", "quantile"})
    CHECK(standard_errors(passage.at("simulation"), passage.at("fokker_planck"), name) < 4);
}

TEST_CASE("an equilibrium that does not exist is not invented, and a kink does not fool the estimate") {
  for (const char* drift : {"0", "x"}) {
    const Result result = diffusing(drift, "1", "kind = 'equilibrium'");
    CHECK(result.warned("unstable"));
    CHECK(values(result, "fokker_planck", "covariance")[0] == inf);
  }
  CHECK(diffusing("-x + x^2/4", "0.1", "kind = 'equilibrium'").warned("unstable"));
  CHECK(values(diffusing("-x*(x - 1000)*(x - 2100)/1e6", "1", "kind = 'equilibrium'"), "fokker_planck", "mean")[0] ==
        near(2100, 1e-5));
  CHECK(values(diffusing("1 - exp(x - 3)", "0.01", "kind = 'equilibrium'"), "fokker_planck", "mean")[0] ==
        near(2.995, 1e-4));
  const Result laplace = diffusing("-sign(x)", "1", "kind = 'equilibrium'");
  CHECK(std::abs(values(laplace, "fokker_planck", "mean")[0]) < 3 * scalar(laplace, "fokker_planck", "error_estimate"));
}

TEST_CASE("a density knows where between two nodes its drift jumps") {
  const Result line = diffusing("-sign(x - 0.3)", "0.2", "kind = 'density', times = [200]", "start.std = 0.3");
  CHECK(values(line, "fokker_planck", "mean")[0] == near(0.3, 1e-3));
  CHECK(values(line, "fokker_planck", "covariance")[0] == near(0.08, 5e-3));
  const Result plane = answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y'], drift = ['-x', 'if(y > 0.5, 1, 0) - y'], diffusion = [[0.2, 0], [0, 0.2]] }
    question = { kind = 'equilibrium', methods = ['fokker_planck'] }
    grid.tolerance = 0.02)");
  CHECK(values(plane, "fokker_planck", "mean")[1] == near(0.5, 0.01));
}

TEST_CASE("paths that an exponential wall throws far are not taken for an attractor") {
  const Result result = answer(R"(
    model = { kind = 'custom', state = ['w'], update = ['y - exp(w)'], random = { y = { law = 'uniform', low = 0, high = 4 } } }
    rule.learning_rate = 0.04
    question = { kind = 'equilibrium', methods = ['exact', 'fokker_planck', 'simulation'] })");
  for (const char* method : {"exact", "fokker_planck"})
    CHECK(standard_errors(result.at("simulation"), result.at(method), "mean") < 4);
  CHECK(result.warnings.empty());
}

TEST_CASE("nor are paths that one axis keeps bouncing, and whose steps are too short to move them along another") {
  const Result result = answer(R"(
    rule.learning_rate = 0.03
    start.at = [1, 0]
    question = { kind = 'equilibrium', methods = ['fokker_planck'], regions = ['x > 0'] }
    [model]
    kind = 'custom'
    state = ['x', 'y']
    update = ['x - x^3 + a', 'b - y']
    random = { a = { law = 'normal' }, b = { law = 'normal' } })");
  CHECK(scalar(result, "fokker_planck", "error_estimate") < 1e-3);
  CHECK(values(result, "fokker_planck", "region_mass")[0] == near(0.5, 1e-3));
  CHECK(values(result, "fokker_planck", "covariance")[3] == near(0.03 / (2 - 0.03), 2e-3));
}

TEST_CASE("a band that is narrower than the first cells is not overlooked") {
  const char* band = "if(abs(x - 0.3) < 0.02, 0.03, 0.5)";
  const Result late =
      diffusing("-x", band, "kind = 'density', times = [20]", "start.std = 0.15\ngrid.tolerance = 0.01");
  const Result settled = diffusing("-x", band, "kind = 'equilibrium'");
  CHECK(values(settled, "fokker_planck", "covariance")[0] < 0.45);
  CHECK(values(late, "fokker_planck", "covariance")[0] ==
        near(values(settled, "fokker_planck", "covariance")[0], 0.02));
}

TEST_CASE("guessed bounds stop where the diffusion vanishes: the gamma and beta laws") {
  const Result gamma = diffusing("1 - 2*x", "0.25*x", "kind = 'equilibrium'");
  CHECK(values(gamma, "fokker_planck", "covariance")[0] == near(1.0 / 16, 2e-3));
  const Result beta = diffusing("1 - 3*x", "0.5*x*(1 - x)", "kind = 'equilibrium'", "start.at = 0.2");
  CHECK(values(beta, "fokker_planck", "covariance")[0] == near(2.0 / 63, 2e-3));
  CHECK(gamma.warnings.size() + beta.warnings.size() == 0);
}

TEST_CASE("guessed bounds stop at a pole of the drift that repels: the Maxwell and beta laws, and a radius' exit") {
  const Result maxwell = diffusing("1/x - x", "0.5", "kind = 'equilibrium'", "start.at = 1");
  CHECK(last(maxwell, "mean") == near(2 / std::sqrt(pi), 1e-6));
  const Result beta = diffusing("1/x - 1/(1 - x)", "0.5", "kind = 'equilibrium'", "start.at = 0.3");
  CHECK(last(beta, "covariance") == near(1.0 / 28, 1e-6));
  const Result exit = diffusing("1/x", "0.5", "kind = 'passage', target = 'x > 2', until = 5", "start.at = 1");
  CHECK(last(exit, "mean_time") == near(1, 1e-3));
}

TEST_CASE("paths that would run away beyond a natural bound do not make an equilibrium metastable") {
  const Result logistic = diffusing("x*(1 - x)", "0.1*x^2", "kind = 'equilibrium'", "start.at = 1");
  CHECK(last(logistic, "mean") == near(0.9, 1e-4));
}

TEST_CASE("bad input to a grid names the way out") {
  const std::string model = "model = { kind = 'diffusion', state = ['x'], drift = ['-x'], diffusion = [['1']] }\n";
  CHECK_MENTIONS(refusal(model + "start.at = 3\ngrid.bounds = [[-1, 1]]\nquestion = { kind = 'density', until = 1 }"),
                 "outside grid.bounds");
  CHECK_MENTIONS(refusal(model + "question = { kind = 'passage', until = 1, target = 'x^2 < -1' }"),
                 "no state was found");
  CHECK_MENTIONS(refusal(model + "question = { kind = 'passage', until = 1, target = 'x < 1' }"), "holds the start");
  CHECK_MENTIONS(refusal(model + "grid.cells = [1e9]\nquestion = { kind = 'equilibrium' }"), "fits in memory");
  CHECK_MENTIONS(refusal("model = { kind = 'diffusion', state = ['x'], drift = ['-x'], diffusion = [['1 - x']] "
                         "}\ngrid.bounds = [[-3, 3]]\n"
                         "question = { kind = 'density', until = 1, methods = ['fokker_planck'] }"),
                 "not positive semidefinite");
  CHECK_MENTIONS(refusal("model = { kind = 'lms', eigenvalues = [1, 1, 1, 1] }\nrule.learning_rate = 0.1\nquestion = { "
                         "kind = 'density', until = 9 }"),
                 "4 dimensions");
}

TEST_CASE("what widening the bounds does not settle is left out") {
  const std::string plane = R"toml(
    question = { kind = 'equilibrium', regions = ['x^2 + y^2 < 3'], methods = ['fokker_planck'] }
    grid.tolerance = 0.01
    [model]
    kind = 'diffusion'
    state = ['x', 'y']
    drift = ['-3.5*x/(1 + x^2 + y^2)', '-3.5*y/(1 + x^2 + y^2)']
    diffusion = [[1, 0], [0, 1]])toml";
  // The density is (1 + r^2)^-1.75, whose variance is infinite.
  const Result result = answer(plane);
  CHECK(values(result, "fokker_planck", "region_mass")[0] == near(1 - std::pow(4, -0.75), 0.01));
  CHECK(result.at("fokker_planck").find("covariance") == nullptr);
  CHECK(result.warned("domain_too_small"));
  // (1 + x^2)^-0.25 has no finite mass.
  CHECK_THROWS_WITH_AS(diffusing("-0.5*x/(1 + x^2)", "1", "kind = 'equilibrium'"), doctest::Contains("may not exist"),
                       SolverError);
}

TEST_CASE("a narrow packet that rolls from a saddle into cold wells spreads in a plane as on a line") {
  const Result plane = in_plane("'x/3 - (x/3)^3', '-y'", "[[0.004, 0], [0, 0.004]]", "kind = 'density', until = 10",
                                "start.at = [0.1, 0]");
  const Result line =
      diffusing("x/3 - (x/3)^3", "0.004", "kind = 'density', until = 10", "start.at = 0.1\ngrid.tolerance = 1e-4");
  CHECK(plane.warnings.empty());
  CHECK(values(plane, "fokker_planck", "mean").end()[-2] == near(last(line, "mean"), 1e-3));
  CHECK(values(plane, "fokker_planck", "covariance").end()[-4] == near(last(line, "covariance"), 1e-3));
}

}  // namespace
}  // namespace sgdcast::testing
