#include <fmt/format.h>

#include "committee/dynamics.hpp"
#include "questions/schedule.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_stability_units = 16;

const Committee& committee_of(const Setup& setup) { return *setup.model_as<Committee>(); }

// What is stored of a state: the error, R, the whole of Q, and the output weights.
std::vector<Quantity> quantities(const Committee& model) {
  const size_t k = model.students;
  const size_t overlaps = k * model.teachers();
  return {{"generalization_error", "generalization error"},
          {"R", "overlap of student and teacher", {"student", "teacher"}, 1, overlaps},
          {"Q", "overlap of students", {"student", "student2"}, 1 + overlaps, k * k},
          {"student_weights", "output weight of the student", {"student"}, 1 + overlaps + k * k, k}};
}

Vector observed(const Committee& model, View state) {
  Vector row{model.generalization_error(state)};
  append(row, state.first(model.q_index(0, 0)));
  for (size_t pair = 0; pair < model.students * model.students; ++pair)
    row.push_back(state[model.q_index(pair / model.students, pair % model.students)]);
  append(row, state.last(model.students));
  return row;
}

void set_units(const Task& task) {
  const Committee& model = committee_of(task.setup);
  task.group.set_index("student", "student unit", model.students);
  task.group.set_index("student2", "student unit", model.students);
  task.group.set_index("teacher", "teacher unit", model.teachers());
}

void store_rates(const Task& task, const Rule& rule) {
  if (rule.unit_rates.empty()) return task.set_rates(rule);
  Variable each{"unit_rate", "learning rate of the student", {"t", "student"}};
  Variable mean{"learning_rate", "mean learning rate of the students", {"t"}};
  for (const double t : task.group.at("t").values) {
    for (const SchedulePtr& rate : rule.unit_rates) each.values.push_back(rate->at(t));
    mean.values.push_back(sum(View(each.values).last(rule.unit_rates.size())) / rule.unit_rates.size());
  }
  task.group.set(each);
  task.group.set(mean);
}

struct CommitteePath : ControlledPath {
  double precision_floor;
};

CommitteePath follow(const Setup& setup, CommitteeDynamics& dynamics, const Policy& policy, View times,
                     OdeOptions options, const Observer& observer) {
  const Committee& model = committee_of(setup);
  options.overflow = 1e12;
  const Policy watched = [&](double time, View state, Span controls) {
    dynamics.watch_for_stall(time, state);
    policy(time, state, controls);
  };
  return {follow_policy(
              dynamics, watched, 1, times, dynamics.shape(times.back(), options.relative), options,
              [&](View x) { return observed(model, x); }, observer),
          dynamics.precision_floor()};
}

CommitteePath follow(const Setup& setup, const Rule& rule, View times, const OdeOptions& options,
                     const Observer& observer) {
  CommitteeDynamics dynamics(committee_of(setup), rule, setup.start.at);
  return follow(setup, dynamics, [](double, View, Span) {}, times, options, observer);
}

double store_path(const Task& task, const CommitteePath& path) {
  const Committee& model = committee_of(task.setup);
  task.set_times(path.states.size());
  set_units(task);
  for (const Quantity& quantity : quantities(model)) {
    Variable variable{quantity.name, quantity.long_name, quantity.dimensions};
    variable.dimensions.insert(variable.dimensions.begin(), "t");
    for (const Vector& row : path.states) append(variable.values, View(row).subspan(quantity.first, quantity.count));
    task.group.set(std::move(variable));
  }
  const Vector& errors = task.group.at("generalization_error").values;
  const double floor = path.precision_floor * (task.setup.settings.ode.method == OdeMethod::cvode ? 20 : 1);
  if (std::any_of(errors.begin() + (task.setup.question.times[0] == 0 ? 1 : 0), errors.end(),
                  [&](double error) { return error < floor; })) {
    task.warn(
        "precision_floor",
        fmt::format("Generalization errors below {:.0e} are mostly rounding; shorten the window, or add output noise.",
                    floor));
  }
  if (errors.back() == inf)
    task.warn("unstable", "The student's weights grow without bound; lower rule.learning_rate.");
  return errors.back();
}

// Bounded units keep the error finite while the weights grow for ever, so the limit on the rate is checked too.
void warn_if_too_fast(const Task& task, const Rule& rule, const ControlledPath& path) {
  const Committee& model = committee_of(task.setup);
  const double end = task.setup.question.end();
  if (path.states.back()[0] == inf || model.activation == Activation::relu) return;
  const bool is_plain = model.students == model.teachers() && model.students <= max_stability_units &&
                        rule.unit_rates.empty() && rule.output_rate == 0 && rule.weight_decay->at(end) == 0 &&
                        std::ranges::equal(View(task.setup.start.at).last(model.students), model.teacher_weights);
  const double rate = rule.rate->at(end);
  const Quantity q = quantities(model)[2];
  const double size = max_abs(View(path.states.back()).subspan(q.first, q.count));
  const bool has_grown =
      size > 100 * (max_abs(model.teacher_overlaps.values) * square(sum_abs(model.teacher_weights)) / 4 +
                    max_abs(task.setup.start.at));
  if (has_grown ||
      (is_plain && rate > model.typical_rate(task.setup.start.at) / 4 && final_growth_rate(model, rate) > 1e-9)) {
    task.warn(
        "unstable",
        "At this rate the student cannot settle on the teacher; lower rule.learning_rate, or ask for the stability.");
  }
}

void solve_curve(const Task& task) {
  const Setup& setup = task.setup;
  const CommitteePath path = follow(setup, setup.rule, setup.question.times, setup.settings.ode, task.observer);
  store_path(task, path);
  store_rates(task, setup.rule);
  warn_if_too_fast(task, setup.rule, path);
}

void simulate_committee(const Task& task, const Rule& rule) {
  const Setup& setup = task.setup;
  const Committee& model = committee_of(setup);
  const auto process = committee_process(model, rule, setup.start.at, setup.settings.input_dimension);
  const Measurement measurement{observed(model, setup.start.at).size(), [&](const Snapshot& snapshot, Span values) {
                                  Vector state(model.dimension());
                                  for (size_t lane = 0; lane < snapshot.lanes; ++lane) {
                                    for (size_t i = 0; i < state.size(); ++i)
                                      state[i] = snapshot.state[i * snapshot.lanes + lane];
                                    const Vector row = observed(model, state);
                                    for (size_t q = 0; q < row.size(); ++q) values[q * snapshot.lanes + lane] = row[q];
                                  }
                                }};
  set_units(task);
  store_means(task,
              ensemble_means(*process, measurement, setup.question.times, ensemble_options(task, rule), task.observer),
              quantities(model));
  store_rates(task, rule);
  if (model.students > 1 &&
      max_abs(View(setup.start.at).first(model.q_index(0, 0))) * std::sqrt(setup.settings.input_dimension) < 0.1) {
    task.group.attributes["note"] =
        "at this input dimension chance overlaps exceed the start's, so real runs leave the plateau sooner than the "
        "equations do.";
  }
}

void solve_stability(const Task& task) {
  const Committee& model = committee_of(task.setup);
  const CommitteeRates rates = committee_rates(model, task.observer);
  Group& group = task.group;
  group.set_scalar("max_rate", "largest rate at which the perfect student is stable", rates.max_rate);
  group.set_scalar("optimal_rate", "rate with the fastest final decay, without noise", rates.optimal_rate);
  group.set_scalar("decay_rate", "exponential rate of that decay", rates.decay_rate);
  if (rates.plateau_rate)
    group.set_scalar("plateau_rate", "rate with the fastest escape from the plateau", *rates.plateau_rate);
  if (!task.setup.has_rate) return;
  const double growth = final_growth_rate(model, task.setup.rule.rate->at(0));
  group.set_scalar("time_constant", "time constant of the error's final decay at the given rate",
                   growth < 0 ? -1 / growth : inf);
  if (growth > 0)
    task.warn("unstable", fmt::format("The rate is above the limit {:.6g}; lower rule.learning_rate.", rates.max_rate));
}

std::string stability_obstacle(const Setup& setup) {
  const Committee& model = committee_of(setup);
  const Rule& rule = setup.rule;
  if (model.students != model.teachers())
    return "the limits belong to the perfect student, which is one isolated point only with as many students as "
           "teachers; ask for the curve";
  if (model.students > (model.activation == Activation::relu ? 5 : max_stability_units))
    return fmt::format("it takes up to {} units, or 5 rectified ones", max_stability_units);
  if (!rule.unit_rates.empty() || !rule.rate->is_constant() || rule.output_rate != 0 ||
      !rule.weight_decay->is_constant() || rule.weight_decay->at(0) != 0) {
    return "the limits hold for one constant rate, without weight decay or trained output weights";
  }
  return max_abs(model.teacher_weights) == 0 ? "the teacher's output is zero" : "";
}

double committee_simulation_work(const Setup& setup) {
  const Committee& model = committee_of(setup);
  return std::max<double>(setup.settings.simulation.runs, 16) * setup.question.end() * setup.settings.input_dimension *
         model.fields() * (40.0 + model.students * model.fields());
}

class CommitteeSchedulable final : public Schedulable {
 public:
  explicit CommitteeSchedulable(const Setup& setup) : setup_(setup), model_(committee_of(setup)) {}

  Control rate() const override {
    const double highest = setup_.question.max_rate.value_or(inf);
    return {.typical = std::min(model_.typical_rate(setup_.start.at), highest), .highest = highest};
  }

  double floor() const override { return model_.precision_floor() / 100; }

  std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& controls) const override {
    using Rates = CommitteeControls::Rates;
    const Rates rates = is_control(controls, "unit_rates")      ? Rates::each
                        : is_control(controls, "learning_rate") ? Rates::shared
                                                                : Rates::none;
    return std::make_unique<CommitteeDynamics>(model_, setup_.rule, setup_.start.at,
                                               CommitteeControls{rates, is_control(controls, "weight_decay")});
  }

  double objective(const Rule& rule, const Observer& observer) const override {
    try {
      return follow(setup_, rule, Vector{setup_.question.end()}, {.relative = 1e-7, .max_steps = 200'000}, observer)
          .states[0][0];
    } catch (const SolverError&) {  // A rate so high that the equations turn stiff is no candidate.
      return inf;
    }
  }

  double store(const Task& task, const Rule& rule) const override {
    const double objective =
        store_path(task, follow(setup_, rule, setup_.question.times, setup_.settings.ode, task.observer));
    store_rates(task, rule);
    return objective;
  }

  double store_greedy(const Task& task) const override {
    CommitteeDynamics dynamics(model_, setup_.rule, setup_.start.at, {CommitteeControls::Rates::shared});
    OdeOptions options = setup_.settings.ode;
    options.relative =
        std::max(options.relative, 1e-7);  // The rate is a ratio of differences, and noisy at a standstill.
    const CommitteePath path =
        follow(setup_, dynamics, greedy_policy(dynamics, rate()), setup_.question.times, options, task.observer);
    const double objective = store_path(task, path);
    task.group.set({"learning_rate", "learning rate", {"t"}, path.controls.values});
    return objective;
  }

  std::string simulate(const Task& task, const Rule& rule) const override {
    simulate_committee(task, rule);
    return "generalization_error";
  }

 private:
  const Setup& setup_;
  const Committee& model_;
};

}  // namespace

std::unique_ptr<Schedulable> committee_schedulable(const Setup& setup) {
  return std::make_unique<CommitteeSchedulable>(setup);
}

double committee_window_work(const Setup& setup) {
  return (500 + std::min(4 * setup.question.end(), 1e5)) * CommitteeDynamics::evaluation_cost(committee_of(setup));
}

std::string committee_simulation_obstacle(const Setup& setup) {
  const size_t fields = committee_of(setup).fields();
  if (setup.settings.input_dimension < fields)
    return fmt::format("simulation.dimension must be at least the number of units, {}", fields);
  return work_obstacle(committee_simulation_work(setup), "lower simulation.runs or simulation.dimension");
}

bool committee_simulation_is_cheap(const Setup& setup) { return committee_simulation_work(setup) < cheap_work; }

std::vector<Method> committee_methods() {
  constexpr auto suits = model_is<Committee>;
  return {
      {"curve", "order_parameters", suits,
       [](const Setup& setup) { return work_obstacle(committee_window_work(setup), "use fewer units"); }, solve_curve},
      {"curve", "simulation", suits, committee_simulation_obstacle,
       [](const Task& task) { simulate_committee(task, task.setup.rule); }, committee_simulation_is_cheap},
      {"stability", "order_parameters", suits, stability_obstacle, solve_stability},
  };
}

}  // namespace sgdcast
