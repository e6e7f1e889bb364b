// The simulated curve, density and equilibrium of a small model.
#include <fmt/format.h>

#include "ensemble/histogram.hpp"
#include "questions/grid.hpp"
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

// Where each quantity stands in a measurement. All are zero for a run that a wall has absorbed.
struct Layout {
  size_t d;
  size_t regions;
  size_t powers;

  static constexpr size_t mass = 0;
  static constexpr size_t mean = 1;
  size_t covariance() const { return mean + d; }
  size_t region() const { return covariance() + d * d; }
  size_t power() const { return region() + regions; }
  size_t count() const { return power() + powers; }
};

void measure(const Layout& layout, const std::vector<Condition>& regions, View centre, const Snapshot& snapshot,
             Span values) {
  const size_t lanes = snapshot.lanes;
  const auto row = [&](size_t quantity) { return values.subspan(quantity * lanes, lanes); };
  std::ranges::fill(row(Layout::mass), 1);
  for (size_t k = 0; k < layout.d * lanes; ++k)
    values[Layout::mean * lanes + k] = snapshot.state[k] - centre[k / lanes];
  for (size_t e = 0; e < layout.d * layout.d; ++e) {
    for (size_t k = 0; k < lanes; ++k)
      row(layout.covariance() + e)[k] = row(Layout::mean + e / layout.d)[k] * row(Layout::mean + e % layout.d)[k];
  }
  for (size_t r = 0; r < regions.size(); ++r) regions[r](snapshot.state, row(layout.region() + r));
  for (size_t k = 0; k < layout.powers * lanes; ++k)
    values[layout.power() * lanes + k] = std::pow(snapshot.state[k % lanes], static_cast<int>(k / lanes) + 1);
  for (size_t k = 0; k < values.size() && !snapshot.alive.empty(); ++k)
    values[k] = snapshot.alive[k % lanes] != 0 ? values[k] : 0;
}

// From moments about the pilot's centres to the mean and covariance of the runs that are left.
void recentre(const Layout& layout, const Matrix& centres, EnsembleMeans& means) {
  for (size_t j = 0; j < means.mean.rows; ++j) {
    const Span row = means.mean.row(j);
    const double left = row[Layout::mass] * means.runs;
    if (means.diverged[j] > 0 || left < 0.5) continue;
    scale(means.standard_error.row(j).subspan(Layout::mean, layout.region() - Layout::mean), 1 / row[Layout::mass]);
    scale(row.subspan(Layout::mean, layout.region() - Layout::mean), 1 / row[Layout::mass]);
    for (size_t e = 0; e < layout.d * layout.d; ++e) {
      double& covariance = row[layout.covariance() + e];
      covariance = (covariance - row[Layout::mean + e / layout.d] * row[Layout::mean + e % layout.d]) * left /
                   std::max(1.0, left - 1);
    }
    add_scaled(row.subspan(Layout::mean, layout.d), 1, centres.row(j));
  }
}

void warn_if_unsettled(const Task& task, const Layout& layout, const EnsembleMeans& means, double time) {
  for (size_t q = 0; q < layout.power(); ++q) {
    const double noise = std::hypot(means.standard_error(0, q), means.standard_error(1, q));
    if (!(std::abs(means.mean(1, q) - means.mean(0, q)) > 4.5 * noise + 1e-9 * std::abs(means.mean(1, q)))) continue;
    return task.warn(
        "not_converged",
        fmt::format("The simulated runs were still changing at t = {:.6g}; ask for the density at a later time.",
                    time));
  }
}

template <bool WithDensity>
void simulate_state(const Task& task) {
  const Setup& setup = task.setup;
  const size_t d = setup.model.dimension;
  const bool timed = !setup.question.times.empty();
  const StateProcess state = state_process(setup);
  const EnsembleOptions options = ensemble_options(task, setup.rule);
  const Pilot pilot(*state.process, state.times, d, options.seed, task.observer);
  const std::vector<Condition> regions = density_problem(setup).regions;
  const Layout layout{d, regions.size(), !timed && d == 1 ? highest_moment : 0};
  std::optional<Histogram> histogram;
  if (WithDensity)
    histogram.emplace(setup.settings.grid.bounds.empty() ? pilot.box : setup.settings.grid.bounds, options.runs,
                      state.times.size());

  const Measurement measurement{layout.count(), [&](const Snapshot& snapshot, Span values) {
                                  measure(layout, regions, pilot.centres.row(snapshot.time), snapshot, values);
                                  if (histogram) histogram->add(snapshot);
                                }};
  EnsembleMeans means = ensemble_means(*state.process, measurement, state.times, options, task.observer);
  if (histogram && means.runs < options.runs) throw Interrupted();
  recentre(layout, pilot.centres, means);

  Group& group = task.group;
  group.set_index("component", "component", d);
  group.set_index("component2", "component", d);
  std::vector<Quantity> quantities{
      {"mean", "mean", {"component"}, Layout::mean, d},
      {"covariance", "covariance", {"component", "component2"}, layout.covariance(), d * d}};
  if (histogram || !setup.settings.grid.walls.empty())
    quantities.push_back({"mass", "total probability", {}, Layout::mass});
  if (layout.regions > 0) {
    group.set_index("region", "region", layout.regions);
    quantities.push_back({"region_mass", "probability of the region", {"region"}, layout.region(), layout.regions});
  }
  if (layout.powers > 0) {
    group.set_index("power", "power", layout.powers);
    quantities.push_back({"moment", "moment about zero", {"power"}, layout.power(), layout.powers});
  }
  store_means(task, means, quantities);
  if (histogram) store_density(task, *histogram, means.runs);
  if (!setup.model.counts_updates()) group.set_scalar("time_step", "time step", state.step);
  if (!histogram && setup.model.counts_updates()) task.set_rates(setup.rule);
  if (timed) return;
  group.set_scalar("settling_time", "time for which the runs went on from the start", state.times.back());
  group.attributes["note"] = "runs settle about the start, and are not long enough for rare hops to other wells.";
  warn_if_unsettled(task, layout, means, state.times.back());
}

std::string small_state_obstacle(const Setup& setup) {
  const std::string reason = state_obstacle(setup);
  return reason.empty() ? runs_obstacle(setup) : reason;
}

std::string passage_obstacle(const Setup& setup) {
  return setup.settings.simulation.runs > 50'000'000
             ? "it keeps each run's time, and so takes up to 5e7 simulation.runs"
             : small_state_obstacle(setup);
}

// Beside a grid, which it checks, a simulation is worth a longer wait.
template <Cost (*Plain)(const Setup&)>
Cost beside_a_grid(const Setup& setup) {
  Cost cost = Plain(setup);
  cost.usual /= 10;
  return cost;
}

Method row(const QuestionKind& question, void (*solve)(const Task&), Cost (*cost)(const Setup&),
           std::string (*obstacle)(const Setup&), std::vector<SettingsReader> reads = {read_runs}) {
  return asked(question, {.name = "simulation",
                          .needs = {Need::runs, Need::diffusion},
                          .takes = chain_features | Features{Feature::timed_model},
                          .reads = std::move(reads),
                          .solve = solve,
                          .by_default = Default::if_cheap,
                          .cost = cost,
                          .obstacle = obstacle,
                          .is_sampled = true});
}

}  // namespace

std::vector<Method> state_simulation_methods() {
  return {
      row(curve_question, simulate_state<false>, timed_runs_cost, runs_obstacle),
      row(density_question, simulate_state<true>, beside_a_grid<timed_runs_cost>, small_state_obstacle),
      row(equilibrium_question, simulate_state<true>, beside_a_grid<open_runs_cost>, small_state_obstacle,
          {read_runs, read_max_steps}),
      row(passage_question, simulate_passage, beside_a_grid<open_runs_cost>, passage_obstacle,
          {read_runs, read_max_steps}),
  };
}

}  // namespace sgdcast
