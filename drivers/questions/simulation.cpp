#include "questions/simulation.hpp"

#include <fmt/format.h>

namespace sgdcast {
namespace {

constexpr size_t max_stored_weights = 20'000'000;  // Over all runs.
constexpr double fewest_runs = 100;
constexpr double wanted_error = 0.01;
constexpr size_t max_recorded_runs = 100'000;

bool is_random(const Setup& setup, const Rule& rule) {
  return !setup.start.is_point() ||
         (!rule.whole_batch && !rule.conjugate_gradient && rule.order != RowOrder::sequential);
}

// The last weights and loss of each run.
class KeptRuns {
 public:
  explicit KeptRuns(const LearningModel& model) : model_(model) {}

  void add(View state) {
    losses_.push_back(all_finite(state) ? or_inf(model_.loss(state)) : inf);
    if (weights_.size() + state.size() <= max_stored_weights)
      std::ranges::transform(state, std::back_inserter(weights_), or_inf);
  }

  void store(const Task& task) {
    const size_t n = model_.dimension();
    const double ordinary = std::abs(model_.loss(task.setup.start.at)) + std::abs(model_.loss(Vector(n)));
    if (const double worst = max_abs(losses_); worst > 1e8 * (1 + ordinary) && worst < inf)
      task.warn("unstable", "The loss explodes in some runs; lower rule.learning_rate.");
    Group& group = task.group;
    group.set_index("run", "run", losses_.size());
    group.set_index("kept_run", "run whose weights are kept", weights_.size() / n);
    group.set_index("component", "weight", n);
    group.set({"final_loss", "training loss of each run at the last time", {"run"}, std::move(losses_)});
    group.set(
        {"final_weights", "weights of each run at the last time", {"kept_run", "component"}, std::move(weights_)});
  }

 private:
  const LearningModel& model_;
  Vector weights_, losses_;
};

void store_switches(const Task& task, const Vector& first_switch, const Vector& switches) {
  if (const size_t searching = std::ranges::count(first_switch, inf); searching > 0) {
    task.warn("not_converged", fmt::format("{} of {} runs were still drifting at the last time, and never began to "
                                           "anneal; train for longer, or give rule.anneal.after a number.",
                                           searching, switches.size()));
  }
  task.group.set_index("run", "run", switches.size());
  task.group.set({"switch_time", "update at which annealing began", {"run"}, first_switch});
  task.group.set({"switch_count", "switches between searching and annealing", {"run"}, switches});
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

void simulate_curve(const Task& task, const Rule& rule) {
  const Views& model = task.setup.model;
  const Context context = task.setup.context(rule, task.observer);
  const auto process = task.view(model.runs, context);
  const auto observables = model.observables.make(context);
  std::optional<KeptRuns> kept;
  if (model.keeps_runs) kept.emplace(*model.learner);
  Vector first_switch;
  Vector switches;
  const TileVisitor record = [&](Tile& tile, size_t runs) {
    if (kept) kept->add(tile.state());
    const Vector records = tile.records();
    if (records.empty() || switches.size() >= max_recorded_runs) return;
    append(first_switch, View(records).first(runs));
    append(switches, View(records).subspan(process->lanes(), runs));
  };
  for (const auto& index : observables->indices) task.group.set_index(index.name, index.long_name, index.count);
  const EnsembleOptions most = ensemble_options(task, rule);
  const auto rounded = [&](double runs) {
    return std::min(most.runs, process->lanes() * ceil_size(runs / process->lanes()));
  };
  EnsembleOptions options = most;
  if (task.setup.settings.adapts_runs) options.runs = rounded(fewest_runs);
  while (true) {
    const EnsembleMeans means = ensemble_means(*process, observables->measurement, task.setup.question.times, options,
                                               task.observer, kept || rule.anneals_by_drift() ? record : TileVisitor());
    const size_t last = means.mean.rows - 1;
    const double shortfall = means.standard_error(last, 0) / (wanted_error * std::abs(means.mean(last, 0)));
    if (options.runs == most.runs || means.runs < options.runs || !(shortfall > 1)) {
      store_means(task, means, observables->quantities);
      break;
    }
    options.runs = rounded(std::min<double>(most.runs, options.runs * std::max(2.0, 1.2 * square(shortfall))));
    if (kept) kept.emplace(*model.learner);
    first_switch = switches = {};
  }
  if (!rule.conjugate_gradient) task.set_rates(rule);
  if (!switches.empty()) store_switches(task, first_switch, switches);
  if (kept) kept->store(task);
}

Cost curve_cost(const Setup& setup) {
  const Views& model = setup.model;
  const Context context = setup.context();
  const double runs = !is_random(setup, setup.rule) ? 2
                      : setup.settings.adapts_runs  ? 2 * fewest_runs
                                                    : setup.settings.simulation.runs;
  const double running = std::max<double>(runs, model.learner ? model.learner->lanes() : 16) * model.runs.work(context);
  const double measuring =
      model.observables.work ? runs * setup.question.times.size() * model.observables.work(context) : 0;
  return {running + measuring, model.counts_updates() ? "lower simulation.runs or the last time, or ask for fewer times"
                                                      : "lower simulation.runs or simulation.dimension"};
}

std::string runs_obstacle(const Setup& setup) {
  return setup.model.runs.obstacle ? setup.model.runs.obstacle(setup.context()) : "";
}

std::vector<Method> simulation_methods() {
  const auto obstacle = [](const Setup& setup) {
    return setup.model.keeps_runs && setup.settings.simulation.runs > max_recorded_runs
               ? "it keeps each run's result, and so takes up to 100,000 runs"
               : runs_obstacle(setup);
  };
  return {{.question = &curve_question,
           .name = "simulation",
           .needs = {Need::runs, Need::observables},
           .takes = run_features,
           .reads = {read_curve_runs},
           .solve = [](const Task& task) { simulate_curve(task, task.setup.rule); },
           .by_default = Default::if_cheap,
           .cost = curve_cost,
           .obstacle = obstacle,
           .is_sampled = true}};
}

}  // namespace sgdcast
