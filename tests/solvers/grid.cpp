// Axes, interpolation between grids, and what is known of a model between its nodes.
#include <fmt/format.h>

#include "formula/condition.hpp"
#include "grid/corners.hpp"
#include "grid/first_grid.hpp"
#include "grid/regions.hpp"
#include "grid/start.hpp"
#include "grid/wells.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

std::vector<Axis> each_kind_of_axis() {
  std::vector<Axis> axes(6, {-2, 3, 200});
  axes[1].stretch(0.5, 0.7);
  axes[2].approach(0, -2.5, 0.5);
  axes[3].approach(1, 4, 1);
  for (Axis& axis : std::span(axes).last(2)) {
    axis.focus(0.2, 1e-3, 9);
    axis.focus(1, 0.1, 9);
  }
  axes[5].stretch(0, 2);
  return axes;
}

TEST_CASE("an axis' positions invert its nodes, and its slopes are the map's derivatives") {
  for (const Axis& axis : each_kind_of_axis()) {
    CHECK(axis.edge(0) == near(-2, 1e-12));
    CHECK(axis.edge(1) == near(3, 1e-12));
    Vector positions = axis.nodes();
    CHECK(std::ranges::is_sorted(positions));
    axis.to_positions(positions);
    for (const size_t k : {size_t{1}, axis.cells / 3, axis.cells - 1}) {
      const double x = axis.at(k);
      const double h = 1e-4 * axis.width(x);
      CHECK(positions[k] == near(k, 1e-8));
      CHECK(axis.position(x) == near(k, 1e-8));
      CHECK(axis.position(x + h) - axis.position(x - h) == near(2e-4, 1e-6));
      CHECK(axis.map.slopes(x + h).first - axis.map.slopes(x - h).first ==
            doctest::Approx(2 * h * axis.map.slopes(x).second).epsilon(1e-6).scale(h));
    }
  }
}

TEST_CASE("widening keeps the nodes, and leaves a final edge alone") {
  for (const Axis& axis : each_kind_of_axis()) {
    Axis wider = axis;
    wider.is_final[1] = true;
    for (size_t side = 0; side < 2; ++side) wider.widen(side, {0.3, 0.2});
    CHECK(wider.edge(0) < axis.edge(0));
    CHECK(relative_error(View(wider.nodes()).last(axis.cells), axis.nodes()) < 1e-11);
  }
}

TEST_CASE("a density keeps its shape and its region masses from any axis to any other") {
  const auto masses = [](const Grid& grid) { return gaussian_masses(grid, Vector{0.4}, Vector{0.09}, 8); };
  const Condition above = [](View x, Span inside) {
    std::ranges::transform(x, inside.begin(), [](double value) { return value > 0.7; });
  };
  for (const Axis& from : each_kind_of_axis()) {
    CHECK(dot(region_weights({{from}}, above), masses({{from}})) == near(std::erfc(std::sqrt(0.5)) / 2, 1e-3));
    for (const Axis& to : {each_kind_of_axis()[1], Axis{-4, 9, 333}})
      CHECK(distance_l1(resample({{from}}, masses({{from}}), {{to}}), masses({{to}})) < 1e-6);
  }
}

Condition target_of(const std::string& text, size_t dimension) {
  std::vector<std::string> names{"x", "y", "z"};
  names.resize(dimension);
  return condition_of(parse_formula(text, scope_of(names)), dimension);
}

TEST_CASE("a region has its mass in any dimension, even if its edge lies along an axis or its formula ends") {
  const auto below = [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
  for (const size_t d : {1, 2, 3}) {
    CAPTURE(d);
    const Grid grid{std::vector(d, Axis{-6, 6.3, 37})};
    Vector covariance(d * d);
    for (size_t i = 0; i < d; ++i) covariance[i * (d + 1)] = 1;
    const Vector masses = gaussian_masses(grid, Vector(d), covariance, 8);
    const auto mass = [&](const char* text) { return dot(region_weights(grid, target_of(text, d)), masses); };
    CHECK(std::abs(mass("x < 0.31") - below(0.31)) < 1e-4);
    CHECK(std::abs(mass("sqrt(x) < 1.1") - (below(1.21) - 0.5)) < 1e-4);
    CHECK(std::abs(mass("0.7 < x < 0.71") - (below(0.71) - below(0.7))) < 1e-5);
    if (d > 1) CHECK(std::abs(mass("x^2 + y^2 < 2") - (1 - std::exp(-1))) < 1e-4);
  }
}

TEST_CASE("a square has four corners however it is turned, and a disc or a square hole none") {
  const Grid grid{{{-3, 3, 24}, {-2.5, 3, 28}}};
  for (int draw = 0; draw < 12; ++draw) {
    CAPTURE(draw);
    const double cosine = std::cos(0.37 * draw);
    const double sine = std::sin(0.37 * draw);
    const double half = 0.3 + 0.1 * draw;
    const std::string size = fmt::format("max(abs({0}*x + {1}*y), abs({0}*y - {1}*x))", cosine, sine);
    const std::vector<Jut> corners = jutting_corners(target_of(fmt::format("{} < {}", size, half), 2), grid, 0.1);
    CHECK(corners.size() == 4);
    for (const Jut& corner : corners) {
      const auto& [centre, widths] = static_cast<const Spot&>(corner);
      CHECK_FALSE(corner.is_blade);
      CHECK(std::hypot(centre[0], centre[1]) == near(std::numbers::sqrt2 * half, 0.01));
      CHECK(widths[0] == near(0.025, 1e-9));
    }
    CHECK(jutting_corners(target_of(fmt::format("{} > {}", size, half), 2), grid, 0.1).empty());
    CHECK(jutting_corners(target_of(fmt::format("x^2 + 2*y^2 < {}^2", half), 2), grid, 0.1).empty());
  }
}

TEST_CASE("an edge along an axis is one corner, and needs no cells along it") {
  const std::vector<Jut> edges =
      jutting_corners(target_of("x > 0.3 and z < 0.5", 3), {std::vector(3, Axis{-2, 2, 14})}, 0.1);
  REQUIRE(edges.size() == 1);
  CHECK(std::hypot(edges[0].centre[0] - 0.3, edges[0].centre[2] - 0.5) < 0.005);
  CHECK(edges[0].widths[1] == inf);
}

TEST_CASE("a ball has no part thinner than itself, but a spike on it is found") {
  const Box box(3, {-2.9, 3.1});
  for (int draw = 0; draw < 12; ++draw) {
    const double radius = 0.02 * std::pow(1.45, draw);
    CAPTURE(radius);
    const std::vector<Spot> parts = narrow_parts(target_of(fmt::format("x^2 + y^2 + z^2 < {}^2", radius), 3), box);
    if (radius < 0.3) CHECK(!parts.empty());
    for (const Spot& part : parts) CHECK(std::ranges::min(part.widths) > radius / 4);
  }
  const std::vector<Spot> parts =
      narrow_parts(target_of("x^2 + y^2 + z^2 < 1 or (x > 0 and y^2 + z^2 < 1e-4)", 3), box);
  CHECK(std::ranges::any_of(parts, [](const Spot& part) { return part.centre[0] > 1 && part.widths[1] < 0.02; }));
}

// drift = sin(x) + t, and diffusion = 2 + x.
struct Sampled final : DriftDiffusion {
  size_t dimension() const override { return 1; }
  bool depends_on_time() const override { return true; }
  void coefficients(double time, View points, Span drift, Span diffusion) const override {
    std::ranges::transform(points, drift.begin(), [&](double x) { return std::sin(x) + time; });
    std::ranges::transform(points, diffusion.begin(), [](double x) { return 2 + x; });
  }
};

TEST_CASE("a model with no bounds of its own is sampled, and says so") {
  const Enclosure found = Sampled().enclose({{0, 3}}, 1, 3);
  CHECK(found.is_sampled);
  CHECK(found.drift[0].low == 1);
  CHECK(found.drift[0].high == near(4, 0.01));
  CHECK(found.drift[0].change == near(2, 1e-12));
  CHECK(Vector{found.diffusion[0].low, found.diffusion[0].high, found.diffusion[0].change} == Vector{2, 5, 0});
}

// A second well far from the first, and a thin ridge in the second drift.
struct Unbounded final : DriftDiffusion {
  size_t dimension() const override { return 2; }
  void coefficients(double /*time*/, View points, Span drift, Span diffusion) const override {
    const size_t count = points.size() / 2;
    std::ranges::fill(diffusion, 0);
    for (size_t p = 0; p < count; ++p) {
      const double x = points[p];
      drift[p] = x < 3000 ? -x : 5000 - x;
      drift[count + p] = (std::abs(points[count + p] - 3.1) < 0.01 ? 200 : 0) - points[count + p];
      diffusion[p] = diffusion[3 * count + p] = 1;
    }
  }
};

TEST_CASE("samples alone find a far well, and a thin ridge in a plane") {
  const Box box{{-5, 5}, {-5, 5}};
  const auto is_far = [](const Well& well) { return std::hypot(well.centre[0] - 5000, well.centre[1]) < 0.2; };
  CHECK(std::ranges::count_if(find_wells(Unbounded(), box, {}), is_far) == 1);
  const std::vector<Spot> spots = narrow_features(Unbounded(), box, 0, 1e-3);
  REQUIRE(!spots.empty());
  for (const Spot& spot : spots) CHECK(std::abs(spot.centre[1] - 3.1) < 0.01);
}

TEST_CASE("a bad problem names the option at fault") {
  const auto fault = [](const DensityProblem& problem, const GridOptions& options) -> std::optional<Option> {
    try {
      check_grid_problem(1, problem, options);
    } catch (const OptionError& error) {
      return error.option();
    }
    return std::nullopt;
  };
  CHECK(fault({{0}, {}, {1}}, {}) == std::nullopt);
  CHECK(fault({{0}, {}, {2, 1}}, {}) == Option::times);
  CHECK(fault({{5}, {}, {1}}, {.bounds = {{0, 1}}}) == Option::start);
  CHECK(fault({{0}}, {.bounds = {{1, 0}}}) == Option::bounds);
  CHECK(fault({{0}}, {.cells = {3}}) == Option::cells);
}

}  // namespace
}  // namespace sgdcast::testing
