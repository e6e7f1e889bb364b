#include "control/gradient.hpp"
#include "control/minimise.hpp"
#include "control/sharing.hpp"
#include "control/whole.hpp"
#include "formula/breakpoints.hpp"
#include "questions/linear.hpp"
#include "questions/simulation.hpp"
#include "rule/shapes.hpp"
#include "toolkit/control.hpp"

namespace sgdcast {
namespace {

std::shared_ptr<const Flow> flow_of(const Task& task) { return task.view(task.setup.model.flow, task.context()); }

void set_objective(const Task& task, double value) {
  task.group.set_scalar("objective", "objective at the last time", value);
}

// Returns the objective.
double store_course(const Task& task, const Course& course) {
  task.set_course(*task.setup.model.observables.make(task.context()), course);
  set_objective(task, course.rows.back()[0]);
  return course.rows.back()[0];
}

double store_replay(const Task& task, const Flow& flow, const Rule& rule) {
  const double objective =
      store_course(task, flow.follow(rule, task.setup.question.times, task.setup.settings.ode, task.observer));
  task.set_rates(rule);
  return objective;
}

std::vector<Control> controls_for(const Setup& setup, const Names& names, const Control& rate) {
  std::vector<Control> controls(is_control(names, "unit_rates")      ? setup.model.units
                                : is_control(names, "learning_rate") ? 1
                                                                     : 0,
                                rate);
  if (is_control(names, "weight_decay")) controls.push_back({"weight_decay", rate.typical / 10, 3 * rate.typical});
  if (is_control(names, "momentum")) controls.push_back({"momentum", 0.5, 0.999, true});
  if (const double samples = setup.question.samples; samples > 0)
    controls.push_back({"batch_size", samples / setup.question.end(), samples - setup.question.end() + 1, false, 1});
  return controls;
}

// The rule with the group's knot_ variables in place of its own schedules.
Rule optimal_rule(const Setup& setup, const Group& group) {
  Rule rule = setup.rule;
  const auto schedule = [&](const Variable& variable, size_t column) {
    const Vector& times = group.at("knot").values;
    Vector values;
    for (size_t k = column; k < variable.size(); k += variable.size() / times.size())
      values.push_back(variable.values[k]);
    return piecewise_linear(times, values);
  };
  if (const Variable* rates = group.find("knot_rate")) {
    rule.rate = schedule(*rates, 0);
    rule.unit_rates.clear();
  }
  if (const Variable* rates = group.find("knot_unit_rate")) {
    for (size_t i = 0; i < setup.model.units; ++i) rule.unit_rates.push_back(schedule(*rates, i));
  }
  if (const Variable* decay = group.find("knot_weight_decay")) rule.weight_decay = schedule(*decay, 0);
  if (const Variable* momentum = group.find("knot_momentum")) rule.momentum = schedule(*momentum, 0);
  if (const Variable* batches = group.find("batch_size"))
    rule.batch = piecewise_linear(group.at("update").values, batches->values);
  return rule;
}

void store_rule(const Task& task, const Knots& knots, const std::vector<Control>& controls) {
  task.group.set_coordinate("knot", "time of the knot", knots.times);
  const size_t rates = std::ranges::count(controls, "rate", &Control::name);
  const bool by_unit = is_control(task.setup.question.controls, "unit_rates");
  Variable mean{"knot_rate", by_unit ? "mean learning rate at the knot" : "learning rate at the knot", {"knot"}};
  Variable each{"knot_unit_rate", "learning rate of the student at the knot", {"knot", "student"}};
  for (size_t first = 0; first < knots.values.size(); first += controls.size()) {
    const View row = View(knots.values).subspan(first, controls.size());
    mean.values.push_back(sum(row.first(rates)) / std::max<size_t>(rates, 1));
    append(each.values, row.first(rates));
  }
  store_knots(task.group, knots, controls);
  if (rates > 0) task.group.set(mean);
  if (by_unit) task.group.set(each);
}

// A table with many entries keeps them, since it may alternate.
Knots sampled(const Schedule& schedule, double begin, double end) {
  constexpr size_t intervals = 16;
  Vector times = merge_times(schedule.breakpoints(begin, end), Vector{begin, end});
  if (times.size() <= intervals + 1 || times.size() > 2000) {
    times.clear();
    for (size_t k = 0; k <= intervals; ++k) times.push_back(end * k / intervals);
  }
  Knots knots{times};
  for (const double t : times) knots.values.push_back(schedule.at(std::max(t, std::min(end, 1.0))));
  return knots;
}

// Makes the batches whole, and returns their objective. The moments are affine in one over each batch size, so the
// gradient tells what every sample is worth. That beats rounding where batches are small.
double store_batches(const Task& task, const Flow& flow, const Knots& knots) {
  const Question& question = task.setup.question;
  task.group.set_index("update", "update", static_cast<size_t>(question.end()));
  const Knots each = resampled(knots, task.group.at("update").values);
  const size_t width = each.values.size() / each.times.size();
  const Vector slopes =
      swept_gradient(*flow.system(question.controls), each, question.end(), 0, task.observer).gradient;
  Vector sizes;
  Vector weights;
  for (size_t k = width - 1; k < slopes.size(); k += width) {
    sizes.push_back(each.values[k]);
    weights.push_back(-slopes[k] * square(each.values[k]));
  }
  const auto store = [&](const Vector& batches) {
    task.group.set({"batch_size", "batch size", {"update"}, batches});
    return or_inf(flow.objective(optimal_rule(task.setup, task.group), task.observer));
  };
  const Vector rounded = rounded_shares(sizes, question.samples);
  const double rival = store(rounded);
  const double own = store(best_shares(weights, question.samples));
  return own < rival ? own : store(rounded);
}

// The shared rate is optimised alone first. Further controls start from that, so they can only do better.
void solve_optimal(const Task& task) {
  const Sharing sharing(task.threads);
  const Setup& setup = task.setup;
  const Names& names = setup.question.controls;
  const auto flow = flow_of(task);
  ScheduleOptions options{.controls = {flow->rate()}, .floor = flow->floor()};
  const bool opens_rate = is_control(names, "learning_rate") || is_control(names, "unit_rates");
  if (setup.has_rate)
    options.guesses = {sampled(setup.rule.unit_rates.empty() ? *setup.rule.rate : *setup.rule.unit_rates[0],
                               setup.model.counts_updates() ? 1 : 0, setup.question.end())};
  OptimalSchedule found;
  if (opens_rate)
    found = find_schedule(*flow->system({"learning_rate"}), setup.question.times, options, task.observer,
                          flow->may_stride());
  if (names != Names{"learning_rate"}) {
    options.controls = controls_for(setup, names, flow->rate());
    options.uses_typical_starts = !opens_rate;
    options.guesses.clear();
    for (const double share : {0.0, 1.0}) {  // With the added control off, and on.
      Knots& guess = options.guesses.emplace_back(Knots{opens_rate ? found.knots.times : Vector{0}});
      const double momentum = is_control(names, "momentum") ? 0.6 * share : 0;
      for (size_t k = 0; k < guess.times.size(); ++k) {
        for (size_t c = 0; c < options.controls.size(); ++c) {
          const Control& control = options.controls[c];
          const double tilt = momentum > 0 ? 1 - momentum : 1 + 0.1 * share * std::cos(2.4 * c);
          guess.values.push_back(control.name == "rate"   ? found.knots.values[k] * tilt
                                 : control.approaches_one ? momentum
                                 : control.lowest > 0     ? control.typical
                                                          : 0.02 * share * control.typical);
        }
      }
    }
    const auto system = flow->system(names);
    if (setup.question.samples > 0) options.budgets = {{system->initial_state().size() - 1, setup.question.samples}};
    found = find_schedule(*system, setup.question.times, options, task.observer,
                          flow->may_stride() && !system->is_discrete());
  }
  store_rule(task, found.knots, options.controls);
  if (setup.question.samples > 0) found.objective = store_batches(task, *flow, found.knots) + options.floor + 1e-300;
  const double replayed = store_replay(task, *flow, optimal_rule(setup, task.group));
  if (const auto warning = store_search(task.group, found, options, replayed)) task.warn(warning->code, warning->text);
}

// A family of schedules with a peak rate and at most one more parameter, which is searched on the unit interval.
struct Baseline {
  const char* parameter = "";  ///< Empty if there is none.
  const char* long_name = "";
  double (*value)(double share, double end);
  void (*shape)(Rule& rule, double peak, double parameter, const Setup& setup);
};

constexpr Baseline constant_baseline{
    .shape = [](Rule& rule, double peak, double, const Setup&) { rule.rate = constant_schedule(peak); }};

template <Shape Form>
constexpr Baseline falling_baseline{Form == Shape::wsd ? "decay_fraction" : "",
                                    "share of the window over which the rate falls",
                                    [](double share, double) { return std::pow(0.01, 1 - share); },
                                    [](Rule& rule, double peak, double fraction, const Setup& setup) {
                                      rule.rate = shaped_schedule(Form, peak, setup.question.end(), fraction);
                                    }};

constexpr Baseline inverse_time_baseline{
    "tau", "time over which the rate halves",
    [](double share, double end) { return 100 * end * std::pow(std::min(1e-4, 0.005 / end), 1 - share); },
    [](Rule& rule, double peak, double tau, const Setup& setup) {
      rule.rate = formula_schedule(peak / (1 + (Formula::variable(0) - (setup.model.counts_updates() ? 1 : 0)) / tau));
    }};

constexpr Baseline averaged_baseline{"average_after", "update from which the weights are averaged",
                                     [](double share, double end) { return std::round(end * share * share); },
                                     [](Rule& rule, double peak, double after, const Setup&) {
                                       rule.rate = constant_schedule(peak);
                                       rule.average_after = after;
                                     }};

template <const Baseline& Form>
void solve_baseline(const Task& task) {
  const Sharing sharing(task.threads);
  const Setup& setup = task.setup;
  const auto flow = flow_of(task);
  const double end = setup.question.end();
  // It is the constant batch that a growing one is to be judged against, at the same rate.
  if (&Form == &constant_baseline && setup.question.samples > 0 &&
      !is_control(setup.question.controls, "learning_rate"))
    return void(store_replay(task, *flow, setup.rule));
  const auto parameter = [&](View x) { return *Form.parameter != '\0' ? Form.value(x[1], end) : 1; };
  const auto rule_at = [&](View x) {
    Rule rule = setup.rule;
    rule.unit_rates.clear();
    Form.shape(rule, std::exp(x[0]), parameter(x), setup);
    return rule;
  };
  const Control rate = flow->rate();
  const double highest = setup.model.counts_updates() ? rate.highest : std::min(rate.highest, 4 * rate.typical);
  const double lowest = rate.typical * (setup.model.counts_updates() ? 0.05 / end : std::min(0.01, 5 / end));
  const size_t size = *Form.parameter != '\0' ? 2 : 1;
  const size_t peaks = setup.model.counts_updates() ? 10
                       : size == 1                  ? 40
                                                    : 22;  // A committee's plateau makes the objective multimodal.
  const Observer silent = [&](double) { return goes_on(task.observer, 0); };
  const Minimum best =
      minimise_few([&](View x) { return std::log(flow->objective(rule_at(x), silent) + flow->floor() + 1e-300); },
                   View(Vector{std::log(lowest), 0}).first(size), View(Vector{std::log(highest), 1}).first(size),
                   std::array<size_t, 2>{peaks, 6});
  store_replay(task, *flow, rule_at(best.at));
  task.group.set_scalar("peak", "tuned peak rate", std::exp(best.at[0]));
  if (*Form.parameter != '\0') task.group.set_scalar(Form.parameter, Form.long_name, parameter(best.at));
}

void solve_greedy(const Task& task) {
  const Sharing sharing(task.threads);
  store_course(task, flow_of(task)->follow_greedy(task.setup.question.times, task.setup.settings.ode, task.observer));
}

void replay_optimum(const Task& task) {
  Group own{"optimal"};
  const Group* optimal = task.result.find("optimal");
  if (optimal == nullptr) solve_optimal({task.setup, own, task.result, task.observer, task.threads});
  simulate_curve(task, optimal_rule(task.setup, optimal != nullptr ? *optimal : own));
  const std::string series = task.setup.model.observables.make(task.context())->quantities[0].name;
  set_estimate(task.group, {"objective", "objective at the last time", {}, {task.group.at(series).values.back()}},
               {task.group.at(series + "_stderr").values.back()});
}

std::string obstacle(const Setup& setup) {
  const Rule& rule = setup.rule;
  const Names& controls = setup.question.controls;
  if (setup.model.counts_updates() && rule.has_weight_decay())
    return "it does not take weight decay (rule.weight_decay) here";
  if (std::string reason = setup.model.flow.obstacle ? setup.model.flow.obstacle(setup.context()) : ""; !reason.empty())
    return reason;
  if (std::string reason = idle_obstacle(setup); !reason.empty()) return reason;
  if (is_control(controls, "momentum") && rule.has_momentum())
    return "momentum is a control here, so remove rule.momentum";
  if (is_control(controls, "weight_decay") && rule.has_weight_decay())
    return "the weight decay is a control here, so remove rule.weight_decay";
  if (is_control(controls, "weight_decay") && rule.friction > 0) return "rule.friction takes no weight decay beside it";
  if (!is_control(controls, "learning_rate") && !is_control(controls, "unit_rates") && !setup.has_rate)
    return "the rate is no control here, so give rule.learning_rate";
  return "";
}

Cost search_cost(const Setup& setup) {
  return {300 * setup.model.flow.work(setup.context()),
          setup.model.rows() > 0 ? "shorten the window, or set question.fidelity = \"diagonal\""
                                 : "shorten the window, or make the model smaller"};
}

constexpr Features takes =
    scheduled_features | batch_features | unit_features | Features{Feature::momentum, Feature::precondition};
constexpr std::string_view why = "it finds the schedule itself, for independent draws and scalar momentum";

Method row(std::string_view name, void (*solve)(const Task&), Default by_default, Needs needs = {Need::flow}) {
  return {&schedule_question, name, needs, takes, why, {read_flow}, solve, by_default, search_cost, obstacle};
}

Method greedy_row() {
  Method greedy = row("greedy", solve_greedy, Default::always);
  greedy.takes = takes - Features{Feature::friction};  // Under it the rate has no effect at once.
  return greedy;
}

Method replay_row() {
  Method replay = row("simulation", replay_optimum, Default::if_cheap, {Need::flow, Need::runs});
  replay.reads.push_back(read_runs);
  replay.cost = [](const Setup& setup) {
    const Cost search = search_cost(setup);
    return work_obstacle(search).empty() ? curve_cost(setup) : search;
  };
  replay.obstacle = [](const Setup& setup) {
    const std::string reason = obstacle(setup);
    return reason.empty() ? runs_obstacle(setup) : reason;
  };
  replay.is_sampled = true;
  return replay;
}

}  // namespace

std::vector<Method> schedule_methods() {
  return {
      row("optimal", solve_optimal, Default::always),
      row("constant", solve_baseline<constant_baseline>, Default::always),
      greedy_row(),
      row("inverse_time", solve_baseline<inverse_time_baseline>, Default::if_cheap),
      row("linear", solve_baseline<falling_baseline<Shape::linear>>, Default::always),
      row("cosine", solve_baseline<falling_baseline<Shape::cosine>>, Default::always),
      row("wsd", solve_baseline<falling_baseline<Shape::wsd>>, Default::if_cheap),
      row("averaged", solve_baseline<averaged_baseline>, Default::if_cheap, {Need::flow, Need::quadratic}),
      replay_row(),
  };
}

}  // namespace sgdcast
