#include <fmt/format.h>

#include "core/names.hpp"
#include "fokker_planck/solve.hpp"
#include "grid/first_grid.hpp"
#include "output/spill.hpp"
#include "problem/readers.hpp"
#include "toolkit/keys.hpp"

namespace sgdcast {
namespace {

using Kind = Node::Kind;

std::vector<std::array<Wall, 2>> read_walls(const Section& grid, size_t dimension) {
  const Names names{"reflecting", "absorbing", "periodic"};
  const auto wall = [&](const Node& node) {
    const auto found = std::ranges::find(names, node.text);
    if (found == names.end())
      grid.fail("walls", fmt::format("it may be {}, or a [low, high] pair of these for each axis.{}", listed(names),
                                     suggestion(node.text, names)));
    return static_cast<Wall>(found - names.begin());
  };
  const auto pair = [&](const Node& node) {
    const bool has_two = node.kind == Kind::list && node.items.size() == 2;
    return std::array{wall(has_two ? node.items[0] : node), wall(has_two ? node.items[1] : node)};
  };
  const Node& node = grid.take("walls");
  if (node.kind != Kind::list || (dimension == 1 && node.items.size() == 2)) return {dimension, pair(node)};
  if (node.items.size() != dimension)
    grid.fail("walls", fmt::format("it needs one [low, high] pair for each of the {} axes", dimension));
  std::vector<std::array<Wall, 2>> walls;
  std::ranges::transform(node.items, std::back_inserter(walls), pair);
  return walls;
}

}  // namespace

void read_tolerance(const Section& root, Setup& setup, double finest) {
  setup.settings.grid.tolerance = root.table("grid").number("tolerance", {finest, 0.5}, 1e-3);
}

void read_grid(const Section& root, Setup& setup) {
  const Section grid = root.table("grid");
  GridOptions& options = setup.settings.grid;
  const size_t d = setup.model.dimension;
  if (grid.has("bounds")) {
    const bool is_bare_pair = d == 1 && grid.has("bounds", Kind::list) && !grid.peek("bounds")->items.empty() &&
                              grid.peek("bounds")->items[0].kind != Kind::list;
    const Vector ends = is_bare_pair ? grid.numbers("bounds", {}, 2) : grid.matrix("bounds", d, 2).values;
    for (size_t i = 0; i < d; ++i) options.bounds.push_back({ends[2 * i], ends[2 * i + 1]});
  }
  if (grid.has("walls")) options.walls = read_walls(grid, d);
  if (grid.has("cells")) {
    for (const double cells : grid.per_component("cells", d, Range::count(8, 1e15)))
      options.cells.push_back(static_cast<size_t>(cells));
  }
  read_tolerance(root, setup, 1e-15);
  options.storage = spill_storage;
  if (d > max_grid_dimension) return;
  DensityProblem problem = density_problem(setup);
  if (setup.question.modes > 0) problem.times = {0};  // Unlike an equilibrium, a spectrum takes absorbing walls.
  with_keys([&] { check_grid_problem(d, problem, options); });
}

void read_fokker_planck(const Section& root, Setup& setup) {
  if (root.has("fokker_planck.integrator")) read_time_integrator(root, setup);
  if (!setup.model.counts_updates()) return;
  setup.settings.approximation.form = static_cast<DiffusionForm>(
      root.table("fokker_planck").choice("diffusion", {"second_moment", "variance", "modified"}, 0));
}

void read_time_integrator(const Section& root, Setup& setup) {
  setup.settings.grid.integrator = static_cast<TimeIntegrator>(
      root.table("fokker_planck").choice("integrator", {"auto", "crank_nicolson", "cvode"}, 0));
}

void read_kramers_moyal(const Section& root, Setup& setup) {
  if (setup.model.dimension > 1) return;
  const Section table = root.table("kramers_moyal");
  const size_t order = setup.settings.kramers_moyal_order =
      static_cast<size_t>(table.number("order", Range::count(2, 11), 3));
  if (is_well_posed(order)) return;
  table.fail("order", fmt::format("the series cut off at order {} is ill-posed: its leading even term makes short "
                                  "waves grow. Use 2, 3, 6, 7, 10 or 11",
                                  order));
}

void read_perturbation(const Section& root, Setup& setup) {
  if (root.has("perturbation.order"))
    setup.settings.perturbation_order =
        static_cast<size_t>(root.table("perturbation").number("order", Range::count(0, 16)));
}

void read_small_noise(const Section& root, Setup& setup) {
  if (setup.model.counts_updates())
    setup.settings.poisson_timing =
        root.table("small_noise").choice("diffusion", {"variance", "second_moment"}, 0) == 1;
  if (!setup.question.times.empty()) read_ode(root, setup);
}

void read_ode(const Section& root, Setup& setup) {
  const Section ode = root.table("ode");
  setup.settings.ode.method = static_cast<OdeMethod>(ode.choice("integrator", {"auto", "odeint", "cvode"}, 0));
  setup.settings.ode.relative = ode.number("tolerance", {1e-13, 1e-2}, 1e-9);
}

void read_flow(const Section& root, Setup& setup) {
  if (!setup.model.counts_updates()) read_ode(root, setup);
}

void read_seed(const Section& root, Setup& setup) {
  setup.settings.simulation.seed =
      static_cast<std::uint64_t>(root.table("simulation").number("seed", Range::count(0, 9e15), 0));
}

void read_runs(const Section& root, Setup& setup) {
  const Section simulation = root.table("simulation");
  Settings& settings = setup.settings;
  read_seed(root, setup);
  if (!settings.adapts_runs)
    settings.simulation.runs = static_cast<size_t>(simulation.number("runs", Range::count(1, 1e9), 1000));
  if (setup.model.clock == Clock::examples)
    settings.approximation.input_dimension = simulation.number("dimension", Range::count(2, 1e9), 1000);
  if (setup.model.clock != Clock::time) return;
  if (simulation.has("time_step")) settings.time_step = simulation.number("time_step", {1e-100, 1e12});
  if (root.has("grid.walls") && settings.grid.walls.empty()) read_grid(root, setup);
}

void read_curve_runs(const Section& root, Setup& setup) {
  setup.settings.adapts_runs = setup.model.adapts_runs && !root.has("simulation.runs");
  read_runs(root, setup);
}

void read_max_steps(const Section& root, Setup& setup) {
  setup.settings.has_max_steps = root.table("simulation").has("max_steps");
  setup.settings.max_steps = root.table("simulation").number("max_steps", Range::count(1, 1e12), 1e6);
}

}  // namespace sgdcast
