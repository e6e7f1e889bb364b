#include <fmt/format.h>

#include "committee/friction.hpp"
#include "control/optimise.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_stability_units = 16;

// The error, R, the whole of Q, and the output weights.
Vector observed(const Committee& model, View state) {
  Vector row{model.generalization_error(state)};
  append(row, state.first(model.q_index(0, 0)));
  for (size_t pair = 0; pair < model.students * model.students; ++pair)
    row.push_back(state[model.q_index(pair / model.students, pair % model.students)]);
  append(row, state.subspan(model.weight_index(0), model.students));
  return row;
}

Observables observables(const Committee& model) {
  const size_t k = model.students;
  const size_t overlaps = k * model.teachers();
  return {
      {{"generalization_error", "generalization error"},
       {"R", "overlap of student and teacher", {"student", "teacher"}, 1, overlaps},
       {"Q", "overlap of students", {"student", "student2"}, 1 + overlaps, k * k},
       {"student_weights", "output weight of the student", {"student"}, 1 + overlaps + k * k, k}},
      {{"student", "student unit", k}, {"student2", "student unit", k}, {"teacher", "teacher unit", model.teachers()}},
      {1 + overlaps + k * k + k, [&model](const Snapshot& snapshot, Span values) {
         for (size_t lane = 0; lane < snapshot.lanes; ++lane) {
           const Vector row = observed(model, snapshot.lane(lane));
           for (size_t q = 0; q < row.size(); ++q) values[q * snapshot.lanes + lane] = row[q];
         }
       }}};
}

class OrderParameters final : public Flow {
 public:
  OrderParameters(const Committee& model, const Context& context)
      : model_(model),
        rule_(context.rule),
        start_(context.start.at),
        end_(context.end),
        highest_(context.max_rate.value_or(inf)) {}

  Control rate() const override {
    return {.typical = std::min(model_.typical_rate(start_) * (1 - rule_.momentum->at(0)), highest_),
            .highest = highest_};
  }

  bool may_stride() const override { return rule_.friction == 0; }
  double floor() const override { return model_.precision_floor() / 100; }

  std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& controls) const override {
    using Rates = CommitteeControls::Rates;
    const Rates rates = is_control(controls, "unit_rates")      ? Rates::each
                        : is_control(controls, "learning_rate") ? Rates::shared
                                                                : Rates::none;
    return make_dynamics(model_, rule_, start_, CommitteeControls{rates, is_control(controls, "weight_decay")});
  }

  double objective(const Rule& rule, const Observer& observer) const override {
    try {
      return follow(rule, Vector{end_}, {.relative = 1e-7, .max_steps = 200'000}, observer).rows[0][0];
    } catch (const SolverError&) {  // A rate so high that the equations turn stiff is no candidate.
      return inf;
    }
  }

  Course follow(const Rule& rule, View times, const OdeOptions& options, const Observer& observer) const override {
    Course course = follow(*make_dynamics(model_, rule, start_), [](double, View, Span) {}, times, options, observer);
    course.rates.clear();
    return course;
  }

  Course follow_greedy(View times, const OdeOptions& options, const Observer& observer) const override {
    CommitteeDynamics dynamics(model_, rule_, start_, {CommitteeControls::Rates::shared});
    OdeOptions loose = options;
    loose.relative = std::max(options.relative, 1e-7);  // The rate is a ratio of differences, noisy at a standstill.
    return follow(dynamics, greedy_policy(dynamics, rate()), times, loose, observer);
  }

  // Bounded units keep the error finite while the weights grow for ever, so the limit on the rate is checked too.
  std::vector<Remark> review(const Rule& rule, const Course& course) const override {
    const View last = course.rows.back();
    if (last[0] == inf || model_.activation == Activation::relu) return {};
    const size_t k = model_.students;
    const bool is_plain = k == model_.teachers() && k <= max_stability_units && rule.unit_rates.empty() &&
                          rule.output_rate == 0 && rule.friction == 0 && rule.weight_decay->at(end_) == 0 &&
                          std::ranges::equal(View(start_).last(k), model_.teacher_weights);
    const double rate = rule.rate->at(end_) / (1 - rule.momentum->at(0));
    const bool has_grown =
        max_abs(last.subspan(1 + k * model_.teachers(), k * k)) >
        100 * (max_abs(model_.teacher_overlaps.values) * square(sum_abs(model_.teacher_weights)) / 4 + max_abs(start_));
    if (!has_grown && !(is_plain && rate > model_.typical_rate(start_) / 4 && final_growth_rate(model_, rate) > 1e-9))
      return {};
    return {
        {"unstable",
         "At this rate the student cannot settle on the teacher; lower rule.learning_rate, or ask for the stability."}};
  }

 private:
  Course follow(CommitteeDynamics& dynamics, const Policy& policy, View times, OdeOptions options,
                const Observer& observer) const {
    options.overflow = 1e12;
    const Policy watched = [&](double time, View state, Span controls) {
      dynamics.watch_for_stall(time, state);
      policy(time, state, controls);
    };
    ControlledPath path = follow_policy(
        dynamics, watched, 1, times, dynamics.shape(times.back(), options.relative), options,
        [&](View x) { return observed(model_, x); }, observer);
    Course course{std::move(path.states), std::move(path.controls.values)};
    const double floor = dynamics.precision_floor() * (options.method == OdeMethod::cvode ? 20 : 1);
    if (std::any_of(course.rows.begin() + (times[0] == 0 ? 1 : 0), course.rows.end(),
                    [&](const Vector& row) { return row[0] < floor; })) {
      course.remarks.push_back(
          {"precision_floor",
           fmt::format(
               "Generalization errors below {:.0e} are mostly rounding; shorten the window, or add output noise.",
               floor)});
    }
    if (course.rows.back()[0] == inf)
      course.remarks.push_back({"unstable", "The student's weights grow without bound; lower rule.learning_rate."});
    return course;
  }

  const Committee& model_;
  const Rule& rule_;
  const Vector& start_;
  double end_;
  double highest_;
};

Offer<Flow> flow(const std::shared_ptr<const Committee>& model) {
  return {
      [model](const Context& c) { return std::make_shared<OrderParameters>(*model, c); },
      [model](const Context& c) {
        return (500 + std::min(4 * c.end * std::max(1.0, c.rule.friction), 1e5)) *
               CommitteeDynamics::evaluation_cost(*model) * (c.rule.friction > 0 ? 2 : 1);
      },
      {},
      [model](const Context& c) -> std::vector<Remark> {
        if (!model->is_symmetric_start(c.start.at, c.rule.unit_rates.empty())) return {};
        return {
            {"unreachable",
             "The start is exactly symmetric, so the order parameters cannot leave the plateau but through rounding; "
             "give the entries of start.R small differences, or remove R and Q for a random start."}};
      }};
}

Offer<StochasticProcess> runs(const std::shared_ptr<const Committee>& model) {
  const auto vectors = [model](const Context& c) {
    return model->fields() + (has_velocities(c.rule) ? model->students : 0);
  };
  return {
      [model](const Context& c) {
        return committee_process(*model, c.rule, c.start.at, c.approximation.input_dimension);
      },
      [=](const Context& c) {
        const double fields = vectors(c);
        return c.end * c.approximation.input_dimension * fields * (40.0 + (fields - model->teachers()) * fields);
      },
      [=](const Context& c) {
        if (c.approximation.input_dimension < c.rule.friction)
          return std::string("simulation.dimension must be at least rule.friction");
        return c.approximation.input_dimension < vectors(c)
                   ? fmt::format("simulation.dimension must be at least the number of units{}, {}",
                                 has_velocities(c.rule) ? " and their steps" : "", vectors(c))
                   : "";
      },
      [model](const Context& c) -> std::vector<Remark> {
        const double overlap = max_abs(View(c.start.at).first(model->q_index(0, 0)));
        if (model->students == 1 || overlap * std::sqrt(c.approximation.input_dimension) >= 0.1) return {};
        return {{"",
                 "at this input dimension chance overlaps exceed the start's, so real runs leave the plateau sooner "
                 "than the equations do."}};
      }};
}

std::string fixed_point_obstacle(const Committee& model) {
  if (model.students != model.teachers())
    return "the limits belong to the perfect student, which is one isolated point only with as many students as "
           "teachers; ask for the curve";
  if (model.students > (model.activation == Activation::relu ? 5 : max_stability_units))
    return fmt::format("it takes up to {} units, or 5 rectified ones", max_stability_units);
  return max_abs(model.teacher_weights) == 0 ? "the teacher's output is zero" : "";
}

}  // namespace

Views views_of(const std::shared_ptr<const Committee>& model) {
  Views views{.dimension = model->dimension(),
              .clock = Clock::examples,
              .heeds = {Feature::scheduled_rate, Feature::unit_rates, Feature::weight_decay, Feature::output_rate,
                        Feature::momentum, Feature::friction},
              .controls = {"learning_rate", "unit_rates", "weight_decay"},
              .units = model->students,
              .runs = runs(model),
              .flow = flow(model)};
  views.automatic_rate = [model](const Context& c) {
    return model->typical_rate(c.start.at) * (1 - c.rule.momentum->at(0)) / 2;
  };
  views.observables = {[model](const Context&) { return std::make_shared<Observables>(observables(*model)); }};
  views.fixed_points = {[model](const Context& c) {
                          auto rates = std::make_shared<FixedPointRates>(committee_rates(*model, c.observer));
                          rates->growth = [model](double rate) { return final_growth_rate(*model, rate); };
                          return rates;
                        },
                        {},
                        [model](const Context&) { return fixed_point_obstacle(*model); }};
  return views;
}

}  // namespace sgdcast
