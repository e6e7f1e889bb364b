#include "filter/exact.hpp"
#include "filter/steady_runs.hpp"
#include "filter/theory.hpp"
#include "questions/filter.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

using filter::InputChain;
using filter::SteadyState;

constexpr size_t most_looped_taps = 64;
constexpr double loop_trials = 20;
constexpr double settling_work = cheap_work / 4;

bool has_rate_limits(const Setup& setup) { return setup.rule.filter.gain != Gain::recursive; }

// `limit` is the mean-square limit in time order, if the method found one.
void store_rates(const Task& task, double limit = inf) {
  const Setup& setup = task.setup;
  if (!has_rate_limits(setup)) return;
  const filter::Adaptation rule = adaptation_of(setup);
  const double safe = safe_rate(filter_of(setup), rule);
  task.group.set_scalar("safe_rate", "rate below which no update enlarges the error",
                        rule.gain == Gain::plain ? std::min(safe, filter::safe_share * limit) : safe);
  if (setup.has_rate) task.group.set_scalar("learning_rate", "learning rate", setup.rule.rate->at(1));
}

bool settles(const Setup& setup) {
  return !filter_of(setup).input.recording &&
         (!has_rate_limits(setup) || (setup.has_rate && setup.rule.rate->at(1) > 0));
}

void store_steady_state(const Task& task, const filter::SteadyRuns& state, bool is_measured) {
  const filter::Model& model = filter_of(task.setup);
  const double noise = model.noise_variance();
  const auto store = [&](const char* name, const char* meaning, filter::Measured value, double unit, double added) {
    const Variable variable{name, meaning, {}, {value.mean / unit + added}};
    is_measured ? set_estimate(task.group, variable, {value.error / unit}) : task.group.set(variable);
  };
  if (state.excess) {
    store("mse", "steady mean squared error", *state.excess, 1, noise);
    store("excess_mse", "steady excess mean squared error", *state.excess, 1, 0);
  }
  if (state.deviation && model.has_system())
    store("misalignment", "steady misalignment", *state.deviation, dot(model.system, model.system), 0);
  if (state.excess && noise > 0) store("misadjustment", "steady excess over the noise", *state.excess, noise, 0);
}

void store_steady_state(const Task& task, const SteadyState& state) {
  store_steady_state(task, {filter::Measured{state.excess}, filter::Measured{state.deviation}}, false);
}

void solve_exact(const Task& task) {
  const Setup& setup = task.setup;
  const filter::Model& model = filter_of(setup);
  const filter::Adaptation rule = adaptation_of(setup);
  const double tolerance = setup.settings.grid.tolerance;
  std::optional<filter::Estimate> limit;
  if (const std::optional<double> universal = universal_limit(rule)) {
    limit = {*universal};
  } else if (!model.input.recording) {
    limit = chain_limit(model, rule, tolerance, task.observer);
  } else if (model.taps <= most_looped_taps) {
    limit = {recorded_limit(model, rule, task.threads, task.observer)};
  }
  store_rates(task, limit ? limit->value : inf);
  if (!limit) return;
  task.group.set_scalar("max_rate", "largest rate that is stable in the mean square, in time order", limit->value);
  if (settles(setup)) {
    const double rate = setup.rule.rate->at(1);
    const auto solve = [&](int level) {
      const SteadyState state =
          InputChain(model, rule, level, View(model.system).first(model.taps)).steady_state(rate, task.observer);
      return Vector{state.excess, state.deviation};
    };
    const auto [state, error] = rate < limit->value ? refine_lattice(model, InputChain::usual_level, tolerance, solve)
                                                    : std::pair(Vector(2, inf), 0.0);
    store_steady_state(task, {state[0], state[1]});
    limit->error = std::max(limit->error, error);
  }
  store_lattice_error(task, limit->error);
}

void solve_delay_line(const Task& task) {
  const Setup& setup = task.setup;
  store_rates(task);
  if (!settles(setup)) return;
  store_steady_state(
      task, diverges(setup, task.observer)
                ? SteadyState()
                : filter::DelayLine(filter_of(setup), adaptation_of(setup), setup.rule.rate->at(1), {}).steady_state());
}

void solve_gaussian(const Task& task) {
  const Setup& setup = task.setup;
  const filter::Model& model = filter_of(setup);
  const filter::Adaptation rule = adaptation_of(setup);
  const auto wiener = std::make_shared<filter::Wiener>(model);
  const Vector& eigenvalues = wiener->modes.values;
  store_rates(task);
  task.group.attributes["note"] = textbook_note;
  const std::string textbook = "textbook limit for independent inputs, which is not safe";
  if (const std::optional<double> universal = universal_limit(rule)) {
    task.group.set_scalar("max_rate", "largest stable rate", *universal);
  } else if (rule.gain == Gain::plain && !setup.question.has_default_methods) {
    task.group.set_scalar("max_rate", textbook, filter::independent_limit(eigenvalues, rule.leak));
    task.group.set_scalar("max_rate_mean", "for the mean, the " + textbook, 2 / (eigenvalues[0] + rule.leak));
    task.group.attributes["note"] += " Its limits are not safe.";
  }
  if (!settles(setup)) return;
  store_steady_state(task, filter::Independence(model, rule, wiener, {}).steady_state(setup.rule.rate->at(1)));
}

void simulate(const Task& task) {
  const Setup& setup = task.setup;
  const filter::Adaptation rule = adaptation_of(setup);
  store_rates(task);
  if (has_rate_limits(setup) && (rule.gain != Gain::normalised || rule.leak > 0)) {
    task.group.set_scalar("divergence_rate", "rate above which every run diverges",
                          rule.gain == Gain::sign_error ? *universal_limit(rule)
                                                        : divergence_rate(filter_of(setup), rule, task.observer));
  }
  // RLS that forgets nothing goes on learning.
  if (!settles(setup) || diverges(setup, task.observer) || (!has_rate_limits(setup) && rule.forgetting == 1)) return;
  store_steady_state(task, steady_runs(filter_of(setup), rule, setup.rule.rate->at(1), settling_work, task.observer),
                     true);
}

double exact_work(const Setup& setup) {
  constexpr double products = 3000;
  const filter::Model& model = filter_of(setup);
  if (!model.input.recording) return products * InputChain::work(model, InputChain::usual_level + 1);
  return model.taps > most_looped_taps || universal_limit(adaptation_of(setup))
             ? 0
             : loop_trials * square(model.taps) * model.input.recording->samples.size();
}

std::string exact_obstacle(const Setup& setup) {
  constexpr double most_moments = 2e6;  // Sixty vectors of them are held at once.
  const filter::Model& model = filter_of(setup);
  if (model.input.recording) return "";
  const std::string reason = exact_filter_obstacle(setup);
  return reason.empty() && InputChain::size(model, InputChain::usual_level + 1) > most_moments
             ? "its moments would take over a gigabyte; use fewer taps, or delay_line"
             : reason;
}

bool exact_suits(const Setup& setup) {
  return has_rate_limits(setup) && exact_obstacle(setup).empty() &&
         exact_work(setup) <= (filter_of(setup).input.recording ? cheap_work : exact_filter_work);
}

std::string question_obstacle(const Setup& setup) {
  return has_rate_limits(setup) || settles(setup)
             ? ""
             : "rls has no rate, and a recording no steady state; ask for the curve";
}

bool is_quick(const Setup& setup) { return filter::Wiener::work(filter_of(setup)) < cheap_work; }

bool delay_line_suits(const Setup& setup) {
  return !setup.rule.has_weight_decay() && setup.rule.filter.gain <= Gain::normalised &&
         delay_line_obstacle(setup).empty() && is_quick(setup) &&
         (!exact_suits(setup) ||
          is_past_chain_limit(filter_of(setup), adaptation_of(setup), setup.rule.rate->at(1), {}));
}

}  // namespace

std::vector<Method> filter_stability_methods() {
  const Method common{.question = &stability_question,
                      .needs = {Need::filter},
                      .takes = filter_features - Features{Feature::scheduled_rate, Feature::recursive},
                      .why = "limits are those of a constant rate",
                      .by_default = Default::always};
  Method exact = common, gaussian = common, simulation = common;
  exact.name = "exact";
  exact.reads = {read_lattice};
  exact.solve = solve_exact;
  exact.cost = [](const Setup& setup) { return Cost{exact_work(setup), "use fewer taps"}; };
  exact.obstacle = exact_obstacle;
  exact.suits = exact_suits;

  gaussian.name = "gaussian";
  gaussian.takes = common.takes | Features{Feature::recursive};
  gaussian.solve = solve_gaussian;
  gaussian.obstacle = [](const Setup& setup) {
    const std::string reason = question_obstacle(setup);
    return reason.empty() ? independence_obstacle(setup) : reason;
  };
  gaussian.suits = [](const Setup& setup) {
    return !filter_of(setup).input.recording && is_quick(setup) && !exact_suits(setup) && !delay_line_suits(setup) &&
           !diverges(setup);
  };

  simulation.name = "simulation";
  simulation.takes = gaussian.takes;
  simulation.obstacle = question_obstacle;
  simulation.solve = simulate;
  simulation.cost = [](const Setup& setup) {
    const filter::Adaptation rule = adaptation_of(setup);
    return Cost{universal_limit(rule) || !has_rate_limits(setup) ? 0 : divergence_work(filter_of(setup), rule),
                "use fewer taps, or a shorter recording"};
  };
  simulation.is_sampled = true;
  return {exact, delay_line_row(common, solve_delay_line, delay_line_suits), gaussian, simulation};
}

}  // namespace sgdcast
