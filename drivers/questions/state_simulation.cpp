// The simulated curve, density and equilibrium of a small model.
#include <fmt/format.h>

#include <atomic>

#include "questions/grid.hpp"
#include "questions/simulation.hpp"
#include "questions/state_process.hpp"

namespace sgdcast {
namespace {

// A first tile of runs gives the histogram its range, and each time a centre to take second moments about.
struct Pilot {
  Matrix centres;
  Box box;

  Pilot(const StateProcess& state, size_t d, std::uint64_t seed, const Observer& observer)
      : centres(state.times.size(), d), box(d, {inf, -inf}) {
    const size_t lanes = state.process->lanes();
    const auto tile = state.process->start(Random(seed, 0));
    for (size_t j = 0; j < centres.rows; ++j) {
      advance_tile(*state.process, *tile, j == 0 ? 0 : state.times[j - 1], state.times[j], state.times.back(),
                   [&](double) { return goes_on(observer, 0); });
      for (size_t i = 0; i < d; ++i) {
        const View all = tile->state().subspan(i * lanes, lanes);
        Vector x;
        std::ranges::copy_if(all, std::back_inserter(x), [](double value) { return std::abs(value) < 1e100; });
        if (x.empty()) continue;
        std::ranges::sort(x);
        centres(j, i) = x[x.size() / 2];
        const double low = x[x.size() / 30];
        const double high = x[x.size() - 1 - x.size() / 30];
        const double margin = std::max(0.7 * (high - low), 1e-6 * (1e-3 + std::abs(low)));
        box[i] = {std::min(box[i][0], low - margin), std::max(box[i][1], high + margin)};
      }
    }
    for (auto& range : box) range = range[0] < range[1] ? range : std::array{-1.0, 1.0};
  }
};

// Counts are whole numbers, so the order in which threads add them does not matter.
class Histogram {
 public:
  Histogram(const Box& box, size_t runs, size_t times) {
    const double most = std::min(box.size() == 1 ? 400.0 : 100.0, std::pow(2e7 / times, 1.0 / box.size()));
    const size_t bins = ceil_size(std::min(most, 4 * std::pow(runs, 1 / (2.0 + box.size()))));
    for (const auto& [low, high] : box) grid_.axes.push_back({low, high, std::max<size_t>(bins, 4)});
    counts_ = std::vector<std::atomic<std::uint32_t>>(times * grid_.size());
  }

  void add(const Snapshot& snapshot) {
    for (size_t lane = 0; lane < snapshot.runs; ++lane) {
      bool counts = snapshot.alive.empty() || snapshot.alive[lane] != 0;
      size_t bin = snapshot.time;
      for (size_t i = 0; i < grid_.dimension() && counts; ++i) {
        const Axis& axis = grid_.axes[i];
        const double x = snapshot.state[i * snapshot.lanes + lane];
        counts = x >= axis.low && x <= axis.high;
        if (counts)
          bin = bin * axis.cells + std::min(axis.cells - 1, static_cast<size_t>((x - axis.low) / axis.step()));
      }
      if (counts) counts_[bin].fetch_add(1, std::memory_order_relaxed);
    }
  }

  void store(const Task& task, double runs, bool timed) const {
    Variable density{"density", "probability density", std::vector<std::string>(timed ? 1 : 0, "t")};
    for (const std::string& name : task.setup.model->state_names()) {
      task.group.set_coordinate(name, name, grid_.axes[density.dimensions.size() - (timed ? 1 : 0)].nodes());
      density.dimensions.push_back(name);
    }
    const double volume = grid_.volumes()[0];
    Vector error;
    for (size_t k = timed ? 0 : counts_.size() - grid_.size(); k < counts_.size(); ++k) {
      const double share = counts_[k] / runs;
      density.values.push_back(share / volume);
      error.push_back(std::sqrt(share * (1 - share) / runs) / volume);
    }
    set_estimate(task.group, density, std::move(error));
  }

 private:
  Grid grid_;
  std::vector<std::atomic<std::uint32_t>> counts_;
};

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

void simulate_state(const Task& task) {
  const Setup& setup = task.setup;
  const size_t d = setup.model->dimension();
  const bool timed = !setup.question.times.empty();
  const StateProcess state = state_process(setup);
  const EnsembleOptions options = ensemble_options(task, setup.rule);
  const Pilot pilot(state, d, options.seed, task.observer);
  const std::vector<Condition> regions = density_problem(setup).regions;
  const Layout layout{d, regions.size(), !timed && d == 1 ? highest_moment : 0};
  std::optional<Histogram> histogram;
  if (setup.question.kind != "curve")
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
  if (histogram) histogram->store(task, means.runs, timed);
  if (!setup.counts_updates) group.set_scalar("time_step", "time step", state.step);
  if (!histogram && setup.counts_updates) task.set_rates(setup.rule);
  if (timed) return;
  group.set_scalar("settling_time", "time for which the runs went on from the start", state.times.back());
  group.attributes["note"] = "runs settle about the start, and are not long enough for rare hops to other wells.";
  warn_if_unsettled(task, layout, means, state.times.back());
}

}  // namespace

std::vector<Method> state_simulation_methods() {
  return {
      {"curve", "simulation", is_typed, state_simulation_obstacle, simulate_state, state_simulation_is_cheap},
      {"density", "simulation", has_small_state, state_simulation_obstacle, simulate_state, state_simulation_is_cheap},
      {"equilibrium", "simulation", has_small_state, state_simulation_obstacle, simulate_state,
       state_simulation_is_cheap},
      {"passage", "simulation", has_small_state, state_simulation_obstacle, simulate_passage,
       state_simulation_is_cheap},
  };
}

}  // namespace sgdcast
