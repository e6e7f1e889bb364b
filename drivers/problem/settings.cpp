#include <fmt/format.h>

#include "core/names.hpp"
#include "fokker_planck/solve.hpp"
#include "grid/first_grid.hpp"
#include "output/spill.hpp"
#include "problem/readers.hpp"
#include "questions/grid.hpp"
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

void read_grid(const Section& grid, Setup& setup) {
  GridOptions& options = setup.settings.grid;
  const size_t d = setup.model->dimension();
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
  options.tolerance = grid.number("tolerance", {1e-15, 0.5}, 1e-3);
  options.storage = spill_storage;
  if (d <= max_grid_dimension) with_keys([&] { check_grid_problem(d, density_problem(setup), options); });
}

void read_simulation(const Section& simulation, bool has_runs, Setup& setup) {
  Settings& settings = setup.settings;
  const std::string& question = setup.question.kind;
  settings.simulation.seed = static_cast<std::uint64_t>(simulation.number("seed", Range::count(0, 9e15), 0));
  if (!has_runs) return;
  settings.simulation.runs =
      static_cast<size_t>(simulation.number("runs", Range::count(1, question == "passage" ? 5e7 : 1e9), 1000));
  if (question == "passage" || question == "equilibrium")
    settings.max_steps = simulation.number("max_steps", Range::count(1, 1e12), 1e6);
  if (setup.model_kind == "diffusion" && simulation.has("time_step"))
    settings.time_step = simulation.number("time_step", {1e-100, 1e12});
  if (setup.model_kind == "committee")
    settings.input_dimension = simulation.number("dimension", Range::count(2, 1e9), 1000);
}

}  // namespace

// A table is read if any method of this question and model uses it, so that methods can be switched without editing it.
void read_settings(const Section& root, Setup& setup) {
  const std::vector<const Method*> offered = methods_for(setup.question.kind, setup);
  const auto offers = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(offered,
                               [&](const Method* method) { return std::ranges::count(names, method->name) > 0; });
  };
  Settings& settings = setup.settings;
  const bool is_timed = !setup.question.times.empty();
  if (offers({"fokker_planck"}) || (setup.model_kind == "diffusion" && root.has("grid.walls")))
    read_grid(root.table("grid"), setup);
  if (offers({"fokker_planck"})) {
    const Section table = root.table("fokker_planck");
    if (setup.question.kind == "density" || table.has("integrator")) {
      settings.grid.integrator =
          static_cast<TimeIntegrator>(table.choice("integrator", {"auto", "crank_nicolson", "cvode"}, 0));
    }
    if (setup.counts_updates)
      settings.diffusion =
          static_cast<DiffusionForm>(table.choice("diffusion", {"second_moment", "variance", "modified"}, 0));
  }
  if (offers({"kramers_moyal"}) && setup.model->dimension() == 1) {
    const Section table = root.table("kramers_moyal");
    settings.kramers_moyal_order = static_cast<size_t>(table.number("order", Range::count(2, 11), 3));
    if (!is_well_posed(settings.kramers_moyal_order)) {
      table.fail("order", fmt::format("the series cut off at order {} is ill-posed: its leading even term makes short "
                                      "waves grow. Use 2, 3, 6, 7, 10 or 11",
                                      settings.kramers_moyal_order));
    }
  }
  if (offers({"perturbation"}) && root.has("perturbation.order")) {
    settings.perturbation_order = static_cast<size_t>(root.table("perturbation").number("order", Range::count(0, 16)));
  }
  if (offers({"small_noise"}) && setup.counts_updates) {
    settings.poisson_timing = root.table("small_noise").choice("diffusion", {"variance", "second_moment"}, 0) == 1;
  }
  if (is_timed && (offers({"small_noise", "continuous"}) || setup.model_kind == "committee")) {
    const Section ode = root.table("ode");
    settings.ode.method = static_cast<OdeMethod>(ode.choice("integrator", {"auto", "odeint", "cvode"}, 0));
    settings.ode.relative = ode.number("tolerance", {1e-13, 1e-2}, 1e-9);
  }
  if (offers({"simulation", "power_iteration"}))
    read_simulation(root.table("simulation"), offers({"simulation"}), setup);
}

}  // namespace sgdcast
