#include "questions/simulation.hpp"

#include <fmt/format.h>

#include "descent/descent.hpp"

namespace sgdcast {
namespace {

constexpr double max_tile_values = 1e7;
constexpr size_t max_recorded_runs = 100'000;

bool is_random(const Setup& setup, const Rule& rule) {
  return !setup.start.is_point() ||
         (!rule.whole_batch && !rule.conjugate_gradient && rule.order != RowOrder::sequential);
}

double descent_work(const Setup& setup) {
  const auto& model = *setup.model_as<LearningModel>();
  return std::max(is_random(setup, setup.rule) ? setup.settings.simulation.runs : 2, model.lanes()) *
         descent_cost(model, setup.rule, setup.question.end());
}

}  // namespace

EnsembleOptions ensemble_options(const Task& task, const Rule& rule) {
  EnsembleOptions options = task.setup.settings.simulation;
  options.threads = task.threads;
  if (!is_random(task.setup, rule)) options.runs = std::min<size_t>(options.runs, 2);
  return options;
}

void set_estimate(Group& group, const Variable& mean, Vector standard_error) {
  group.set(mean);
  group.set({mean.name + "_stderr", "standard error of " + mean.long_name, mean.dimensions, std::move(standard_error)});
}

void store_run_counts(const Task& task, size_t runs, double diverged_fraction) {
  task.group.set_scalar("runs", "runs", runs);
  task.group.set_scalar("diverged_fraction", "fraction of runs that diverged", diverged_fraction);
  if (diverged_fraction == 0) return;
  task.warn("unstable",
            fmt::format("{:.0f} of {} simulated runs diverged, so their means are inf; lower the learning rate.",
                        diverged_fraction * runs, runs));
}

void store_means(const Task& task, const EnsembleMeans& means, const std::vector<Quantity>& quantities) {
  const bool timed = !task.setup.question.times.empty();
  if (timed) task.set_times(means.mean.rows);
  for (const Quantity& quantity : quantities) {
    Variable mean{quantity.name, quantity.long_name, std::vector<std::string>(timed ? 1 : 0, "t")};
    mean.dimensions.insert(mean.dimensions.end(), quantity.dimensions.begin(), quantity.dimensions.end());
    Vector error;
    for (size_t j = timed ? 0 : means.mean.rows - 1; j < means.mean.rows; ++j) {
      append(mean.values, means.mean.row(j).subspan(quantity.first, quantity.count));
      append(error, means.standard_error.row(j).subspan(quantity.first, quantity.count));
    }
    set_estimate(task.group, mean, std::move(error));
  }
  store_run_counts(task, means.runs, means.diverged.back());
}

void simulate_descent(const Task& task, const Rule& rule, const Measurement& measurement,
                      const std::vector<Quantity>& quantities, const TileVisitor& visit) {
  const auto model = std::dynamic_pointer_cast<const LearningModel>(task.setup.model);
  const auto process = descent_process(model, rule, task.setup.start);
  Vector first_switch;
  Vector switches;
  const TileVisitor record = [&](Tile& tile, size_t runs) {
    if (visit) visit(tile, runs);
    const Vector records = tile.records();
    if (records.empty() || switches.size() >= max_recorded_runs) return;
    append(first_switch, View(records).first(runs));
    append(switches, View(records).subspan(model->lanes(), runs));
  };
  const bool visits = visit || rule.anneals_by_drift();
  store_means(task,
              ensemble_means(*process, measurement, task.setup.question.times, ensemble_options(task, rule),
                             task.observer, visits ? record : TileVisitor()),
              quantities);
  if (!rule.conjugate_gradient) task.set_rates(rule);
  if (switches.empty()) return;
  if (const size_t searching = std::ranges::count(first_switch, inf); searching > 0) {
    task.warn("not_converged", fmt::format("{} of {} runs were still drifting at the last time, and never began to "
                                           "anneal; train for longer, or give rule.anneal.after a number.",
                                           searching, switches.size()));
  }
  task.group.set_index("run", "run", switches.size());
  task.group.set({"switch_time", "update at which annealing began", {"run"}, first_switch});
  task.group.set({"switch_count", "switches between searching and annealing", {"run"}, switches});
}

std::string descent_obstacle(const Setup& setup) {
  const auto& model = *setup.model_as<LearningModel>();
  if (model.dimension() * model.lanes() > max_tile_values) {
    return fmt::format("it holds {} runs at once, and so takes up to {:.0f} dimensions", model.lanes(),
                       max_tile_values / model.lanes());
  }
  if (setup.rule.conjugate_gradient && model.rows() == 0) return "conjugate gradient needs a model with data rows";
  return work_obstacle(descent_work(setup), "lower simulation.runs or the last time");
}

bool descent_is_cheap(const Setup& setup) { return descent_work(setup) < cheap_work; }

}  // namespace sgdcast
