// The simulated curve, density and equilibrium of a small model.
#include <fmt/format.h>

#include "ensemble/far_tail.hpp"
#include "ensemble/histogram.hpp"
#include "ensemble/mixing.hpp"
#include "ensemble/staggered.hpp"
#include "grid/scout.hpp"
#include "grid/wells.hpp"
#include "questions/grid.hpp"
#include "questions/infinite_moments.hpp"
#include "questions/simulation.hpp"
#include "questions/state_process.hpp"

namespace sgdcast {
namespace {

void store_density(const Task& task, const Histogram& histogram, double runs) {
  const bool timed = !task.setup.question.times.empty();
  auto [values, error] = histogram.density(timed ? 0 : 1, runs);
  Variable density{"density", "probability density", Names(timed ? 1 : 0, "t"), std::move(values)};
  const Names axes = task.setup.model.state_names();
  for (size_t i = 0; i < axes.size(); ++i) {
    task.group.set_coordinate(axes[i], axes[i], histogram.centres(i));
    density.dimensions.push_back(axes[i]);
  }
  set_estimate(task.group, density, std::move(error));
}

struct Simulated {
  StateMoments moments;
  EnsembleMeans means;
  std::optional<Histogram> histogram;
  std::optional<Outliers> outliers;  // At equilibrium.
};

void settle_step(const Task& task, StateRuns& runs, const Vector& times) {
  const EnsembleOptions options = ensemble_options(task, task.setup.rule);
  const auto bias = [&](const StepPair& pair) {
    const Vector& start = runs.start().at;
    const Pilot pilot(*pair.coarse, times, start.size(), options.seed, task.observer);
    return bias_of_means(pair, {start, pilot.centres, density_problem(task.setup).regions}, times, options,
                         task.observer);
  };
  runs.settle_step(times.back(), bias, task.observer);
}

Simulated simulate(const Task& task, const StateRuns& runs, const Vector& times, bool with_density) {
  const Setup& setup = task.setup;
  const size_t d = setup.model.dimension;
  const EnsembleOptions options = ensemble_options(task, setup.rule);
  auto process = runs.process(runs.start(), times.back());
  if (setup.question.kind->settles && setup.model.counts_updates()) process = staggered(process, times.back());
  const Pilot pilot(*process, times, d, options.seed, task.observer);
  Simulated found{{runs.start().at, pilot.centres, density_problem(setup).regions,
                   setup.question.kind->settles && d == 1 ? highest_moment : 0}};
  if (with_density)
    found.histogram.emplace(setup.settings.grid.bounds.empty() ? pilot.box : setup.settings.grid.bounds, options.runs,
                            times.size());
  const Measurement measurement{found.moments.count(), [&](const Snapshot& snapshot, Span values) {
                                  found.moments.measure(snapshot, values);
                                  if (found.histogram) found.histogram->add(snapshot);
                                }};
  TileVisitor visit;
  if (setup.question.kind->settles)
    visit = std::bind_front(&Outliers::see, &found.outliers.emplace(pilot.centres.row(times.size() - 1)));
  found.means = ensemble_means(*process, measurement, times, options, task.observer, visit);
  if (with_density && found.means.runs < options.runs) throw Interrupted();
  found.moments.recentre(found.means);
  return found;
}

// With the moments up to this order.
void store_state(const Task& task, const Simulated& found, double step, size_t orders = 2) {
  const Setup& setup = task.setup;
  const StateMoments& layout = found.moments;
  const size_t d = setup.model.dimension;
  Group& group = task.group;
  group.set_index("component", "component", d);
  group.set_index("component2", "component", d);
  std::vector<Quantity> quantities{
      {"mean", "mean", {"component"}, StateMoments::mean, d},
      {"covariance", "covariance", {"component", "component2"}, layout.covariance(), d * d}};
  quantities.resize(std::min(quantities.size(), orders));
  if (found.histogram || !setup.settings.grid.walls.empty())
    quantities.push_back({"mass", "total probability", {}, StateMoments::mass});
  if (!layout.regions.empty()) {
    group.set_index("region", "region", layout.regions.size());
    quantities.push_back(
        {"region_mass", "probability of the region", {"region"}, layout.region(), layout.regions.size()});
  }
  if (const size_t powers = std::min(layout.powers, orders); powers > 0) {
    group.set_index("power", "power", powers);
    quantities.push_back({"moment", "moment about zero", {"power"}, layout.power(), powers});
  }
  store_means(task, found.means, quantities);
  if (found.histogram) store_density(task, *found.histogram, found.means.runs);
  if (!setup.model.counts_updates()) group.set_scalar("time_step", "time step", step);
}

template <bool WithDensity>
void simulate_in_time(const Task& task) {
  const Vector& times = task.setup.question.times;
  StateRuns runs(task.setup);
  settle_step(task, runs, times);
  const Simulated found = runs.stably(times.back(), [&] { return simulate(task, runs, times, WithDensity); });
  store_state(task, found, runs.step());
  if (!WithDensity && task.setup.model.counts_updates()) task.set_rates(task.setup.rule);
}

// Between the two times at which it was measured.
bool has_settled(const Simulated& found) {
  const EnsembleMeans& means = found.means;
  for (size_t q = 0; q < found.moments.power(); ++q) {
    const double noise = std::hypot(means.standard_error(0, q), means.standard_error(1, q));
    if (std::abs(means.mean(1, q) - means.mean(0, q)) > 4.5 * noise + 1e-9 * std::abs(means.mean(1, q))) return false;
  }
  return true;
}

// By which runs from the start and from the other wells have mixed; 0 if there is one well.
double hopping_time(const Task& task, const StateRuns& runs, double first, double longest) {
  constexpr size_t most_wells = 8;
  const Setup& setup = task.setup;
  const auto equation = diffusion_view(setup, DiffusionForm::variance)->equation;
  const Box walls =
      setup.model.counts_updates() || setup.settings.grid.walls.empty() ? Box() : setup.settings.grid.bounds;
  const std::vector<Well> wells = find_wells(
      *equation, walls.empty() ? scout_attractors(*equation, density_problem(setup), Paths::jump).box : walls, walls);
  if (wells.size() < 2) return 0;
  std::vector groups{runs.process(runs.start(), longest)};
  const size_t count = std::min(wells.size(), most_wells);
  for (size_t k = 0; k < count; ++k)
    groups.push_back(runs.process({wells[k * (wells.size() - 1) / (count - 1)].centre}, longest));
  return mixing_time(groups, first, longest, setup.settings.simulation.seed, task.observer);
}

// Up to which order the runs show the moments. One of order k has a standard error only if the tail falls faster than
// the power 2k, and a slower tail has not filled either.
size_t shown_orders(const Task& task, const StateRuns& runs, const Simulated& found, double end) {
  constexpr size_t restarts = 2048;
  constexpr double collapsed = 1e-6;  // A deviation, beside the way from the start.
  const EnsembleMeans& means = found.means;
  if (means.diverged[1] > 0) return highest_moment;
  const size_t d = task.setup.model.dimension;
  const EnsembleOptions options{restarts, ~task.setup.settings.simulation.seed, task.threads};
  const double time = runs.step() * std::ceil(end / 8 / runs.step());
  size_t orders = highest_moment;
  for (size_t i = 0; i < d; ++i) {
    const size_t variance = found.moments.covariance() + i * (d + 1);
    if (std::sqrt(means.mean(1, variance)) <= collapsed * found.moments.size(StateMoments::mean + i)) continue;
    const double exponent =
        found.outliers->tail_exponent(i, *runs.process({found.outliers->state(i)}, time), time, options, task.observer);
    if (exponent < 4 || rests_on_few(means.mean(1, variance), means.standard_error(1, variance), means.runs))
      orders = std::min<size_t>(orders, exponent < 2 ? 0 : 1);
  }
  if (orders < highest_moment) {
    task.warn("heavy_tail",
              fmt::format("The simulated runs have a tail too heavy for a sample to give the {}, which may not exist "
                          "and is left out; ask for the mass of regions instead.",
                          orders == 0 ? "mean or the variance" : "variance"));
  }
  return orders;
}

void simulate_equilibrium(const Task& task) {
  StateRuns runs(task.setup);
  const auto longest = [&] { return task.setup.settings.max_steps * runs.step(); };
  const auto whole = [&](double time) { return runs.step() * std::ceil(time / runs.step()); };
  const auto halves = [&](double end) {
    const double half = whole(std::min(end, longest()) / 2);
    return Vector{half, 2 * half};
  };
  settle_step(task, runs, halves(runs.relaxation_time()));
  Vector times = halves(runs.relaxation_time());
  const double hopping =
      runs.stably(times[1], [&] { return hopping_time(task, runs, whole(times[1] / 8), longest()); });
  // Only a user who names this method gets runs that have not settled.
  const auto give_up = [&](std::string_view what) {
    const std::string reason =
        fmt::format("{} within simulation.max_steps; raise it, or ask for the density at a given time", what);
    if (task.setup.question.has_default_methods) throw SolverError(reason);
    task.warn("not_converged", "The simulated " + reason + ".");
  };
  if (hopping == inf) give_up("runs stay in the well where they start, and do not mix with the others");
  for (double end = hopping == inf ? times[1] : std::max(times[1], hopping);; end *= 2) {
    const Simulated found = runs.stably(end, [&] { return simulate(task, runs, times = halves(end), true); });
    const bool is_settled = has_settled(found);
    if (!is_settled && end < longest()) continue;
    if (!is_settled) give_up("runs do not settle");
    const KnownMoments known(task);
    const double step = runs.step();
    std::optional<size_t> orders = known.orders();
    // Runs that the user has named and cut short give their moments as they stand.
    if (!orders && end >= longest() && !task.setup.question.has_default_methods) orders = highest_moment;
    store_state(task, found, step,
                orders ? *orders : runs.stably(end, [&] { return shown_orders(task, runs, found, times[1]); }));
    known.mark_infinite();
    return task.group.set_scalar("settling_time", "time for which the runs went on from the start", times[1]);
  }
}

Cost timed_cost(const Setup& setup) {
  const StateRuns runs(setup);
  return runs.cost(setup.question.end() / runs.step());
}

}  // namespace

std::vector<Method> state_simulation_methods() {
  Method curve = state_simulation_row(curve_question, simulate_in_time<false>, timed_cost);
  curve.obstacle = runs_obstacle;
  const Method density = state_simulation_row(density_question, simulate_in_time<true>, [](const Setup& setup) {
    Cost cost = timed_cost(setup);
    cost.usual /= patience_beside_grids;
    return cost;
  });
  Method equilibrium = state_simulation_row(equilibrium_question, simulate_equilibrium, open_runs_cost);
  equilibrium.reads.push_back(read_max_steps);
  return {curve, density, equilibrium, passage_simulation_row()};
}

}  // namespace sgdcast
