// Grids that are cut to where the mass goes, against the normal law of a linear drift.
#include "fokker_planck/window.hpp"

#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

constexpr double pull = 0.5;
constexpr double noise = 0.2;
constexpr double start = 2;
constexpr double deviation = 0.5;

// Solves for a packet that spirals in, and checks each frame. Returns the share of the last that is exactly zero.
double share_left_out(double turning, const Vector& times) {
  constexpr std::string_view problem = R"toml(
      start = {{at = [{3}, 0], std = {4}}}
      grid.bounds = [[-8, 8], [-8, 8]]
      question = {{kind = "density", methods = ["fokker_planck"], times = [{5}, {6}]}}
      [model]
      kind = "diffusion"
      state = ["x", "y"]
      drift = ["-{0}*x - {1}*y", "{1}*x - {0}*y"]
      diffusion = [["{2}", "0"], ["0", "{2}"]])toml";
  const Result result = answer(fmt::format(problem, pull, turning, noise, start, deviation, times[0], times[1]));
  const auto found = [&](const char* name) -> const Vector& { return values(result, "fokker_planck", name); };
  const Vector points = product_points({found("x"), found("y")});
  const size_t size = points.size() / 2;
  CHECK(result.warnings.empty());
  for (size_t frame = 0; frame < times.size(); ++frame) {
    const double decay = std::exp(-pull * times[frame]);
    const double variance = square(deviation * decay) + noise / pull * (1 - square(decay));
    double error = 0;
    for (size_t k = 0; k < size; ++k) {
      const double distance = square(points[k] - start * decay * std::cos(turning * times[frame])) +
                              square(points[size + k] - start * decay * std::sin(turning * times[frame]));
      error += std::abs(found("density")[frame * size + k] - std::exp(-distance / variance / 2) / (2 * pi * variance));
    }
    CHECK(error * square(16) / size < found("error_estimate")[0]);
    CHECK(found("mass")[frame] == near(1, 1e-10));
  }
  return static_cast<double>(std::ranges::count(View(found("density")).last(size), 0.0)) / size;
}

TEST_CASE("generous bounds are cut, within the error estimate") { CHECK(share_left_out(0, {0.5, 1}) > 0.4); }

TEST_CASE("a packet that turns far between two looks is not lost at a cut") { share_left_out(6, {0.01, 1.05}); }

TEST_CASE("a cut that takes too much is refused, and after a second no more are tried") {
  const Grid grid{{{-10, 10, 100}}};
  Vector masses = grid.points();
  for (double& x : masses) x = std::exp(-x * x / 2) / std::sqrt(2 * pi) * grid.axes[0].step();
  Trail trail(1e-4);
  const auto reach = [&] {
    trail.follow(grid, masses);
    const Box box = trail.take();
    return box.empty() ? inf : box[0][1];
  };
  const double first = reach();
  CHECK(std::erfc(first / std::sqrt(2)) < 1e-6);
  CHECK(trail.harm_of(1e-7).value_or(0) == near(1e-7 * (2 + square(9.9) / 2), 1e-6));
  CHECK_FALSE(trail.harm_of(1e-4));
  const double second = reach();
  CHECK((second > first && second < inf));
  CHECK_FALSE(trail.harm_of(1e-4));
  CHECK(reach() == inf);
}

}  // namespace
}  // namespace sgdcast::testing
