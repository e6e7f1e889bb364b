// First passages in two and three dimensions under default bounds, against the same problem reduced to a line.
#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result in_space(const std::string& drift, double diffusion, const std::string& target, const std::string& more) {
  return answer(fmt::format(R"(
    model = {{ kind = 'diffusion', state = ['x', 'y', 'z'], drift = [{0}], diffusion = [[{1}, 0, 0], [0, {1}, 0], [0, 0, {1}]] }}
    question = {{ kind = 'passage', target = '{2}', times = [0.5, 2, 20], methods = ['fokker_planck'] }}
    {3})",
                            drift, diffusion, target, more));
}

Result in_plane(const std::string& target, const std::string& times = "times = [0.5, 2, 20]",
                const std::string& start = "0") {
  return answer(fmt::format(R"(
    model = {{ kind = 'diffusion', state = ['x', 'y'], drift = ['-x', '-y'], diffusion = [[1, 0], [0, 1]] }}
    question = {{ kind = 'passage', target = '{}', {}, methods = ['fokker_planck'] }}
    start.at = {})",
                            target, times, start));
}

Result on_line(const std::string& drift, const std::string& diffusion, const std::string& target, double start) {
  return diffusing(drift, diffusion, "kind = 'passage', times = [0.5, 2, 20], target = '" + target + "'",
                   fmt::format("start.at = {}\ngrid.tolerance = 1e-5", start));
}

void check_alike(const Result& space, const Result& line) {
  CHECK(space.warnings.empty());
  const double error = scalar(space, "fokker_planck", "error_estimate");
  CHECK(scalar(space, "fokker_planck", "mean_time") == near(scalar(line, "fokker_planck", "mean_time"), error));
  CHECK(relative_error(values(space, "fokker_planck", "survival"), values(line, "fokker_planck", "survival")) < error);
}

TEST_CASE("a state crosses from one of two wells in space as it does on a line") {
  check_alike(in_space("'x - x^3', '-y', '0.2*x - z'", 0.1, "x > 0.8", "start.at = [-1, 0, 0]"),
              on_line("x - x^3", "0.1", "x > 0.8", -1));
}

TEST_CASE("a slow escape through an oblique plane is that of the state's component across it") {
  check_alike(in_space("'-x', '-y', '-z'", 0.1, "0.8*x + 0.6*y > 1.07", "start.at = 0"),
              on_line("-x", "0.1", "x > 1.07", 0));
}

TEST_CASE("an escape from a sphere over ten times the noise is that of the squared radius") {
  check_alike(in_space("'-x', '-y', '-z'", 0.2, "x^2 + y^2 + z^2 > 4", "start.at = 0"),
              on_line("1.2 - 2*x", "0.8*x", "x > 4", 0));
}

TEST_CASE("the early density of an escape that takes billions of windows keeps its digits") {
  const Result plane = in_plane("0.6*x + 0.8*y > 7");
  const Result line = on_line("-x", "1", "x > 7", 0);
  check_alike(plane, line);
  const Vector density = values(line, "fokker_planck", "passage_density");
  const Vector found = values(plane, "fokker_planck", "passage_density");
  for (size_t j = 0; j < density.size(); ++j) CHECK(std::abs(found[j] - density[j]) < 1e-3 * density.back());
}

TEST_CASE("the last trace of the start shows in the density of a rare escape") {
  const std::string times = "times = [7, 700]";
  const Vector plane = values(in_plane("0.6*x + 0.8*y > 6", times, "[0.18, 0.24]"), "fokker_planck", "passage_density");
  const Vector line = values(diffusing("-x", "1", "kind = 'passage', target = 'x > 6', " + times, "start.at = 0.3"),
                             "fokker_planck", "passage_density");
  CHECK(line[0] / line[1] > 1.001);
  CHECK(plane[0] / plane[1] == near(line[0] / line[1], 2e-4));
}

TEST_CASE("guessed bounds do not delay the first hops between two wells that lie aslant") {
  const std::string question = "kind = 'passage', times = [4, 5], methods = ['fokker_planck'], target = ";
  const Result plane = answer(fmt::format(R"(
    model = {{ kind = 'diffusion', state = ['x', 'y'], drift = ['0.8*{0} - x', '0.6*{0} - y'], diffusion = [[0.016, 0], [0, 0.016]] }}
    start.at = [-0.8, -0.6]
    question = {{ {1}'0.8*x + 0.6*y > 0.5' }})",
                                          "(2*(0.8*x + 0.6*y) - (0.8*x + 0.6*y)^3)", question));
  const Result line = diffusing("x - x^3", "0.016", "kind = 'passage', times = [4, 5], target = 'x > 0.5'",
                                "start.at = -1\ngrid.tolerance = 1e-4");
  const double gap =
      values(plane, "fokker_planck", "passage_density")[1] - values(line, "fokker_planck", "passage_density")[1];
  CHECK(std::abs(gap) * scalar(line, "fokker_planck", "mean_time") < 1e-3);
}

TEST_CASE("a thin wall stops paths as all that lies behind it would, at any slant") {
  check_alike(in_plane("abs(0.6*x + 0.8*y - 1.5) < 0.1"), on_line("-x", "1", "x > 1.4", 0));
  check_alike(in_plane("abs(sqrt(x^2 + y^2) - 2.03) < 0.03"), on_line("4 - 2*x", "4*x", "x > 4", 0));
}

TEST_CASE("the far tail of the survival in a plane is that on a line, on a logarithmic scale") {
  const Vector plane = values(in_plane("0.6*x + 0.8*y > 0.5", "times = [10, 20, 40]"), "fokker_planck", "survival");
  const Vector line =
      values(diffusing("-x", "1", "kind = 'passage', times = [10, 20, 40], target = 'x > 0.5'", "start.at = 0"),
             "fokker_planck", "survival");
  for (size_t j = 0; j < line.size(); ++j) CHECK(std::log(plane[j]) == near(std::log(line[j]), 0.01));
}

TEST_CASE("guessed bounds cut no cap off a disc, wherever its edge lies among the rough nodes") {
  for (const double radius : {1.76, 2.0, 2.04}) {
    CAPTURE(radius);
    const double u = radius * radius / 2;
    const double exact = (std::expint(u) - std::log(u) - std::numbers::egamma) / 2;
    const Result disc = in_plane(fmt::format("x^2 + y^2 > {}^2", radius), "until = 3");
    CHECK(scalar(disc, "fokker_planck", "mean_time") == near(exact, 1e-4));
  }
}

TEST_CASE("a state leaves a cube once any of its independent components leaves its interval") {
  const Result cube =
      in_space("'-x', '-y', '-z'", 0.5, "abs(x) > 1.2 or abs(y) > 1.2 or abs(z) > 1.2", "start.at = 0.1");
  const Result line = on_line("-x", "0.5", "abs(x) > 1.2", 0.1);
  CHECK(cube.warnings.empty());
  for (size_t j = 0; j < 3; ++j) {
    CHECK(std::abs(values(cube, "fokker_planck", "survival")[j] -
                   std::pow(values(line, "fokker_planck", "survival")[j], 3)) <
          scalar(cube, "fokker_planck", "error_estimate"));
  }
}

// Of the process dx = -x dt + sqrt(2) dW, from the middle of a wedge with its apex at rest, by the series of its modes.
double wedge_survival(double angle, double radius, double time) {
  const double u = square(radius) / (4 * std::expm1(2 * time));
  const auto bessel = [&](double order) {
    const double size = std::abs(order);
    return std::cyl_bessel_i(size, u) + (order < 0 ? 2 / pi * std::sin(pi * size) * std::cyl_bessel_k(size, u) : 0);
  };
  double total = 0;
  for (int n = 1; n < 200; n += 2)
    total += std::sin(n * pi / 2) / n * (bessel((n * pi / angle + 1) / 2) + bessel((n * pi / angle - 1) / 2));
  return std::sqrt(8 * u / pi) * std::exp(-u) * total;
}

void check_wedge(const Result& result, double angle) {
  CHECK(result.warnings.empty());
  const double error = scalar(result, "fokker_planck", "error_estimate");
  const Vector times{0.5, 2, 20};
  for (size_t j = 0; j < times.size(); ++j)
    CHECK(std::abs(values(result, "fokker_planck", "survival")[j] - wedge_survival(angle, 1, times[j])) < error);
  constexpr double step = 0.02;
  double mean = step / 2;
  for (int k = 1; k < 2000; ++k) mean += step * wedge_survival(angle, 1, k * step);
  CHECK(scalar(result, "fokker_planck", "mean_time") == near(mean, error));
}

TEST_CASE("a passage to a corner, or to the tip of a slit, meets the tolerance") {
  for (const auto& [target, start, angle] : {std::tuple("x > 0 and y > 0", "-0.70710678", 1.5 * pi),
                                             {"x > abs(y)", "[-1, 0]", 1.5 * pi},
                                             {"x > 0 and abs(y) < 1e-6", "[-1, 0]", 2 * pi}}) {
    CAPTURE(target);
    check_wedge(in_plane(target, "times = [0.5, 2, 20]", start), angle);
  }
}

TEST_CASE("the bounds of a narrow wedge are widened until the long excursions of free diffusion are counted") {
  const Result wedge = answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y'], drift = [0, 0], diffusion = [[1, 0], [0, 1]] }
    question = { kind = 'passage', target = 'abs(y) > 0.6*x', until = 1, methods = ['fokker_planck'] }
    start.at = [0.7, 0])");
  CHECK(scalar(wedge, "fokker_planck", "mean_time") ==
        near(0.49 / 4 * (1 / std::cos(2 * std::atan(0.6)) - 1), scalar(wedge, "fokker_planck", "error_estimate")));
}

TEST_CASE("a packet that drifts to a slanting line in a plane arrives as on a line, and a rare loss is not forgiven") {
  const auto drifting = [](const std::string& along) {
    return answer(fmt::format(R"(
      question = {{ kind = 'passage', target = '0.6*x + 0.8*y > 0.8', times = [0.5, 2, 20], methods = ['fokker_planck'] }}
      start.at = [-0.336, -0.448]
      [model]
      kind = 'diffusion'
      state = ['x', 'y']
      drift = ['0.6*({0}) + 0.8*(0.6*y - 0.8*x)', '0.8*({0}) - 0.6*(0.6*y - 0.8*x)']
      diffusion = [[0.015, 0], [0, 0.015]])",
                              along));
  };
  check_alike(drifting("0.7"), on_line("0.7", "0.015", "x > 0.8", -0.56));
  const Result lossy = drifting("1 - abs(0.6*x + 0.8*y)");
  CHECK(scalar(lossy, "fokker_planck", "mean_time") == inf);
  // The chance of passing the top of the potential at -1 is that of a normal law.
  CHECK(scalar(lossy, "fokker_planck", "hit_probability") == near(1 - std::erfc(0.44 / std::sqrt(0.03)) / 2, 1e-4));
}

TEST_CASE("a packet whose noise fades, or falls in a step, arrives at a slanting line as on a line") {
  for (const std::string noise : {"0.3/(1 + t)", "if(t < 0.7, 0.3, 0.05)"}) {
    CAPTURE(noise);
    const Result plane = answer(fmt::format(R"(
      model = {{ kind = 'diffusion', state = ['x', 'y'], drift = ['-x', '-y'], diffusion = [['{0}', 0], [0, '{0}']] }}
      question = {{ kind = 'passage', target = '0.6*x + 0.8*y < 0.5', times = [0.5, 2, 20], methods = ['fokker_planck'] }}
      start.at = [1.2, 1.6])",
                                            noise));
    check_alike(plane, on_line("-x", noise, "x < 0.5", 2));
  }
}

TEST_CASE("a start that overlaps the target has its true share there at time zero") {
  for (const double edge : {0.4, 0.53, 0.9}) {
    const Result result = in_plane(fmt::format("abs(x) > {}", edge), "times = [0, 1]", "0\nstart.std = 0.5");
    CHECK(values(result, "fokker_planck", "survival")[0] == near(std::erf(edge / std::sqrt(0.5)), 1e-3));
  }
}

TEST_CASE("a corner is resolved under correlated noise, and where a target meets a wall") {
  // The quadrant's problem, seen through the map (x, y) -> (x, 0.6 x + 0.8 y).
  check_wedge(answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y'], drift = ['-x', '-y'], diffusion = [[1, 0.6], [0.6, 1]] }
    question = { kind = 'passage', target = 'x > 0 and y > 0.6*x', times = [0.5, 2, 20], methods = ['fokker_planck'] }
    start.at = [-0.70710678, -0.98994949])"),
              1.5 * pi);
  check_wedge(in_plane("x < 0 and y < 1e-9", "times = [0.5, 2, 20]",
                       "[1, 0]\ngrid = { bounds = [[-6, 6.3], [0, 6]], walls = 'reflecting', tolerance = 3e-3 }"),
              2 * pi);
}

TEST_CASE("mass leaves a wedge at a rate of pi over its angle, however sharp the target") {
  for (const double slope : {0.1, 0.25, 0.6, 1.0, 3.0}) {
    CAPTURE(slope);
    const Result modes = answer(fmt::format(R"(
      model = {{ kind = 'diffusion', state = ['x', 'y'], drift = ['-x', '-y'], diffusion = [[1, 0], [0, 1]] }}
      question = {{ kind = 'spectrum', modes = 1, target = '0 < y < {}*x' }}
      start.at = -1)",
                                            slope));
    CHECK(modes.warnings.empty());
    CHECK(values(modes, "fokker_planck", "decay_rate")[0] == near(pi / (2 * pi - std::atan(slope)), 1e-3));
  }
}

TEST_CASE("a passage to an edge in space meets the tolerance, at any slant") {
  check_wedge(in_space("'-x', '-y', '-z'", 1, "x > 0 and y > 0", "start.at = [-0.70710678, -0.70710678, 0]"), 1.5 * pi);
  check_wedge(in_space("'-x', '-y', '-z'", 1, "x > abs(y)", "start.at = [-1, 0, 0]"), 1.5 * pi);
  check_wedge(in_space("'-x', '-y', '-z'", 1, "0.6*x + 0.48*y + 0.64*z > abs(0.8*x - 0.36*y - 0.48*z)",
                       "start.at = [-0.6, -0.48, -0.64]"),
              1.5 * pi);
}

TEST_CASE("the error from a corner is small wherever it lies among even cells") {
  for (const double shift : {0.0, 0.02, 0.04, 0.06}) {
    CAPTURE(shift);
    const Result result =
        in_plane("x > 0.5*abs(y)", "times = [2]",
                 fmt::format("[-1, 0]\ngrid = {{ cells = [120, 120], bounds = [[{}, {}], [{}, {}]] }}", -5.01 + shift,
                             4.99 + shift, -5 + shift / 2, 5 + shift / 2));
    CHECK(std::abs(values(result, "fokker_planck", "survival")[0] - wedge_survival(pi + 2 * std::atan(0.5), 1, 2)) <
          1e-4);
  }
}

TEST_CASE("a guessed bound that the drift presses on does not pass for a trap") {
  const Result plane = answer(R"(
    model = { kind = 'diffusion', state = ['x', 'y'], drift = [0.5, 0], diffusion = [[0.42, 0.294], [0.294, 0.42]] }
    question = { kind = 'passage', target = 'x + 0.3*y > 3', times = [0.5, 2, 20], methods = ['fokker_planck'] }
    start.at = [1, 1])");
  check_alike(plane, on_line("0.5", "0.6342", "x > 3", 1.3));
}

TEST_CASE("the passage to a box is the same whichever way the axes run") {
  const auto mean_time = [](const std::string& target, const std::string& start) {
    const Result result = in_space("'-x', '-y', '-z'", 0.5, target, "start.at = " + start);
    CHECK(result.warnings.empty());
    return scalar(result, "fokker_planck", "mean_time");
  };
  CHECK(mean_time("0.6 < x < 1.4 and abs(y) < 0.5 and -0.4 < z < 0.8", "[0, 0.1, 0]") ==
        near(mean_time("-1.4 < z < -0.6 and abs(x) < 0.5 and -0.8 < y < 0.4", "[0.1, 0, 0]"), 1e-3));
}

TEST_CASE("a state enters a ball about its rest to the default tolerance") {
  const Result ball = in_space("'-x', '-y', '-z'", 0.5, "x^2 + y^2 + z^2 < 0.49", "start.at = [1.2, 0.9, 0]");
  check_alike(ball, on_line("1/x - x", "0.5", "x < 0.7", 1.5));
}

TEST_CASE("a ball is found though it is small beside the well") {
  const Result ball = in_space("'-x', '-y', '-z'", 0.5, "x^2 + y^2 + z^2 < 0.25", "start.at = [1, 0, 0]");
  check_alike(ball, on_line("1/x - x", "0.5", "x < 0.5", 1));
}

}  // namespace
}  // namespace sgdcast::testing
