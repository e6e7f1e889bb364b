#include <fmt/format.h>

#include "filter/bank.hpp"
#include "filter/exact.hpp"
#include "filter/theory.hpp"
#include "questions/filter.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

using filter::InputChain;

void store_erle(const Task& task) {
  const Vector power = desired_power(filter_of(task.setup), task.context());
  const Vector mse = task.group.at("mse").values;
  Variable erle{"erle", "echo return loss enhancement", {"t"}};
  for (size_t k = 0; k < mse.size(); ++k) erle.values.push_back(power[k] == mse[k] ? 1 : power[k] / mse[k]);
  if (const Variable* scatter = task.group.find("mse_stderr")) {
    Vector error = scatter->values;
    for (size_t k = 0; k < mse.size(); ++k) error[k] = error[k] == 0 ? 0 : or_inf(erle.values[k] * error[k] / mse[k]);
    set_estimate(task.group, erle, error);
  } else {
    task.group.set(erle);
  }
  if (task.setup.has_rate) task.set_rates(task.setup.rule);
}

void store(const Task& task, const Course& course, bool has_weights = true) {
  task.set_course(observables(filter_of(task.setup), has_weights), course);
  store_erle(task);
}

void solve_exact(const Task& task) {
  const filter::Model& model = filter_of(task.setup);
  if (model.input.recording) {
    const Course course = recorded_course(model, task.context());
    if (task.setup.rule.filter.gain == Gain::recursive && course.rows.back()[0] == inf) {
      task.warn("unstable",
                "RLS overflowed, since it forgets faster than the input excites it; raise rule.forgetting.");
    }
    return store(task, course);
  }
  Course course;
  const auto solve = [&](int level) {
    InputChain chain(model, adaptation_of(task.setup), level, task.setup.start.at);
    course = follow(model, chain, task.context(), InputChain::work(model, level));
    Vector errors;  // What has fallen to rounding is not judged.
    const double floor = 1e-13 * desired_power(model, task.context())[0];
    for (const Vector& row : course.rows) append(errors, Vector{row[0] + floor, row[2] + 1e-13});
    return errors;
  };
  const double error = refine_lattice(model, InputChain::usual_level, task.setup.settings.grid.tolerance, solve).second;
  store(task, course);
  store_lattice_error(task, error);
}

void solve_delay_line(const Task& task) {
  const Setup& setup = task.setup;
  const filter::DelayLine theory(filter_of(setup), adaptation_of(setup), setup.rule.rate->at(1), setup.start.at);
  store(task, theory.course(setup.question.times, setup.question.window), false);
}

void solve_gaussian(const Task& task) {
  const filter::Model& model = filter_of(task.setup);
  const filter::Adaptation rule = adaptation_of(task.setup);
  filter::Independence theory(model, rule, std::make_shared<filter::Wiener>(model), task.setup.start.at);
  store(task, follow(model, theory, task.context(), filter::Independence::work(model, rule)));
  task.group.attributes["note"] = textbook_note;
}

void simulate(const Task& task) {
  const filter::Model& model = filter_of(task.setup);
  const Observables measured = observables(model);
  EnsembleOptions options = ensemble_options(task, task.setup.rule);
  if (!model.is_random()) options.runs = std::min<size_t>(options.runs, 2);
  for (const auto& index : measured.indices) task.group.set_index(index.name, index.long_name, index.count);
  store_means(task,
              ensemble_means(*real_runs(model, task.context()), measured.measurement, task.setup.question.times,
                             options, task.observer),
              measured.quantities);
  store_erle(task);
}

// By default there are fewer runs if each is long.
void read_filter_runs(const Section& root, Setup& setup) {
  constexpr double fewest = 16;
  read_runs(root, setup);
  if (root.has("simulation.runs")) return;
  const double affordable = fewest * std::ceil(cheap_work / fewest / setup.model.runs.work(setup.context()));
  size_t& runs = setup.settings.simulation.runs;
  runs = static_cast<size_t>(
      root.table("simulation").number("runs", Range::count(1, 1e9), std::min<double>(runs, affordable)));
}

double exact_work(const Setup& setup) {
  const filter::Model& model = filter_of(setup);
  return (setup.question.end() + 1) *
         (model.input.recording ? recorded_work(model, adaptation_of(setup)) : InputChain::work(model));
}

bool exact_suits(const Setup& setup) {
  return exact_filter_obstacle(setup).empty() && (exact_work(setup) <= exact_filter_work || filter_of(setup).desired);
}

bool delay_line_suits(const Setup& setup) {
  const filter::Model& model = filter_of(setup);
  const bool serves = setup.rule.rate->is_constant() && !setup.rule.has_weight_decay() &&
                      setup.rule.filter.gain <= Gain::normalised && delay_line_obstacle(setup).empty();
  return serves && filter::Wiener::work(model) < cheap_work && !diverges(setup) &&
         (!exact_suits(setup) || is_past_chain_limit(model, adaptation_of(setup), setup.rule.rate->at(1), {}));
}

Cost gaussian_cost(const Setup& setup) {
  const filter::Model& model = filter_of(setup);
  return {filter::Wiener::work(model) + setup.question.end() * filter::Independence::work(model, adaptation_of(setup)),
          "lower the last time or the taps"};
}

bool gaussian_suits(const Setup& setup) {
  return !filter_of(setup).input.recording && gaussian_cost(setup).operations < cheap_work && !exact_suits(setup) &&
         !delay_line_suits(setup) && !diverges(setup);
}

std::string leak_obstacle(const Setup& setup) {
  return setup.rule.has_weight_decay() && filter_of(setup).drift_variance > 0
             ? "a leak (rule.weight_decay) together with drift can only be simulated"
             : "";
}

}  // namespace

void read_lattice(const Section& root, Setup& setup) {
  if (InputChain::is_lattice(filter_of(setup))) read_tolerance(root, setup, 1e-12);
}

void store_lattice_error(const Task& task, double error) {
  if (InputChain::is_lattice(filter_of(task.setup)))
    task.set_error(error, "this is the largest lattice, so lower the rate or the taps, or loosen grid.tolerance");
}

std::string exact_filter_obstacle(const Setup& setup) {
  const filter::Model& model = filter_of(setup);
  if (std::string reason = leak_obstacle(setup); !reason.empty()) return reason;
  if (!model.input.recording) return InputChain::obstacle(model, adaptation_of(setup));
  if (model.is_random() && setup.rule.filter.gain == Gain::sign_error)
    return "under noise, sign-error (rule.kind) has no closed moments";
  return model.is_random() && model.span() > filter::max_matrix_taps ? "it takes up to 4,096 taps" : "";
}

std::string delay_line_obstacle(const Setup& setup) {
  const filter::Model& model = filter_of(setup);
  if (model.input.recording) return "it needs a stationary process as the input, and not a recording";
  if (model.input.memory() > filter::DelayLine::max_memory) return "the input remembers over a million samples";
  return setup.has_rate && setup.rule.rate->at(1) == 0 ? "at a learning_rate of zero nothing moves"
                                                       : independence_obstacle(setup);
}

std::string independence_obstacle(const Setup& setup) {
  const filter::Model& model = filter_of(setup);
  if (model.desired && !setup.question.times.empty()) return "it needs model.system, and not a desired recording";
  return model.taps > filter::max_matrix_taps ? "it takes up to 4,096 taps" : leak_obstacle(setup);
}

bool diverges(const Setup& setup, const Observer& observer) {
  const filter::Model& model = filter_of(setup);
  const filter::Adaptation rule = adaptation_of(setup);
  const double rate = setup.rule.rate->at(1);
  return rule.gain == Gain::plain && setup.rule.rate->is_constant() && rate > safe_rate(model, rule) &&
         rate >= divergence_rate(model, rule, observer);
}

std::vector<Method> filter_curve_methods() {
  const Method common{
      .question = &curve_question, .needs = {Need::filter}, .takes = filter_features, .by_default = Default::always};
  Method exact = common, gaussian = common, simulation = common;
  exact.name = "exact";
  exact.reads = {read_lattice};
  exact.solve = solve_exact;
  exact.cost = [](const Setup& setup) { return Cost{4 * exact_work(setup), "lower the last time or the taps"}; };
  exact.obstacle = exact_filter_obstacle;
  exact.suits = exact_suits;

  gaussian.name = "gaussian";
  gaussian.solve = solve_gaussian;
  gaussian.cost = gaussian_cost;
  gaussian.obstacle = independence_obstacle;
  gaussian.suits = gaussian_suits;

  simulation.name = "simulation";
  simulation.reads = {read_filter_runs};
  simulation.solve = simulate;
  simulation.cost = [](const Setup& setup) {
    const double runs = filter_of(setup).is_random() ? setup.settings.simulation.runs : 1;
    return Cost{std::max(runs, 4.0) * setup.model.runs.work(setup.context()), "lower simulation.runs or the last time"};
  };
  simulation.is_sampled = true;
  return {exact, delay_line_row(common, solve_delay_line, delay_line_suits), gaussian, simulation};
}

}  // namespace sgdcast
