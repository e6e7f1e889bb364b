#include "linear/linear_views.hpp"

#include "control/optimise.hpp"
#include "descent/dataset.hpp"
#include "linear/controlled.hpp"

namespace sgdcast {
namespace {

constexpr double passes_of_a_search = 300;
constexpr double products_of_a_limit = 30;

class LinearFlow final : public Flow {
 public:
  LinearFlow(const LinearModel& model, const Context& context)
      : model_(model),
        start_(context.start),
        end_(context.end),
        problem_(linear_problem(model, context, passes_of_a_search * end_)) {
    const double limit = LinearStability(*problem_.noise, SteadyRule::of(context.rule)).max_rate();
    rate_.highest = context.max_rate.value_or(limit);
    rate_.typical = std::min(limit / 2, rate_.highest);
  }

  Control rate() const override { return rate_; }
  bool may_stride() const override { return !problem_.rule.has_momentum() && problem_.rule.batch->is_constant(); }

  std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& controls) const override {
    return std::make_unique<ControlledRecursion>(problem_, is_control(controls, "learning_rate"),
                                                 is_control(controls, "momentum"), is_control(controls, "batch_size"));
  }

  double objective(const Rule& rule, const Observer& observer) const override {
    return exact_curve({problem_.noise, rule, problem_.start}, Vector{end_}, observer).back().excess_loss;
  }

  Course follow(const Rule& rule, View times, const OdeOptions& /*options*/, const Observer& observer) const override {
    const LinearCurve curve = exact_curve({problem_.noise, rule, problem_.start}, times, observer);
    if (curve.size() < times.size()) throw Interrupted();
    return linear_course(model_, start_, curve);
  }

  Course follow_greedy(View times, const OdeOptions& /*options*/, const Observer& observer) const override {
    ControlledRecursion system(problem_, true, false);
    LinearCurve curve;
    const auto observe = [&](View state) {
      curve.push_back(finished(system.recursion().measure(state, 0, problem_.start.test), problem_.start));
      return Vector();
    };
    const ControlledPath path =
        follow_policy(system, greedy_policy(system, rate_), 1, times, {}, {}, observe, observer);
    Course course = linear_course(model_, start_, curve);
    course.rates = path.controls.values;
    return course;
  }

 private:
  const LinearModel& model_;
  const Start& start_;
  double end_;
  LinearProblem problem_;
  Control rate_;
};

// What the curvature allows, and no more than half the exact limit where that is affordable.
double automatic_rate(const LinearModel& model, const Rule& rule) {
  const double by_curvature = rule.precondition ? inf : model.curvature().safe_rate(rule);
  if (model.noise_work(Fidelity::exact, products_of_a_limit) >= 1e11) return by_curvature;
  const auto noise = model.noise(Fidelity::exact, products_of_a_limit);
  return std::min(by_curvature, LinearStability(*noise, SteadyRule::of(rule)).max_rate() / 2);
}

}  // namespace

LinearProblem linear_problem(const LinearModel& model, const Context& context, double products) {
  const auto noise = model.noise(context.approximation.fidelity, products);
  LinearProblem problem{noise, context.rule, model.mode_start(context.start, *noise)};
  if (context.rule.has_weight_decay()) problem.start.optimum = model.to_modes(model.optimum(context.start));
  return problem;
}

double recursion_work(const LinearModel& model, const Context& context, double products) {
  const Fidelity fidelity = model.rows() == 0 ? Fidelity::gaussian : context.approximation.fidelity;
  const double modes = model.eigenvalues().size();
  const double per_entry = context.rule.has_momentum() ? 50 : 15;
  return model.noise_work(fidelity, products) +
         products * (per_entry * (fidelity == Fidelity::exact ? square(modes + 10) : modes) + 300);
}

Course linear_course(const LinearModel& model, const Start& start, const LinearCurve& curve) {
  const bool has_mean = model.dimension() <= max_stored_components || model.tests();
  const Vector optimum = has_mean ? model.optimum(start) : Vector();
  Course course;
  for (const LinearMeasures& measures : curve) {
    Vector mean = optimum;
    if (has_mean) add_scaled(mean, 1, model.from_modes(measures.mean));
    course.rows.push_back(model.observed(measures.excess_loss, measures.mean_square, mean, measures.test_square));
  }
  return course;
}

Views linear_views(const std::shared_ptr<const LinearModel>& model) {
  Views views = learning_views(model);
  views.quadratic = model;
  views.controls = {"learning_rate", "momentum", "batch_size"};
  views.automatic_rate = [model](const Context& c) { return automatic_rate(*model, c.rule); };
  const auto measuring = [model](const Context&) {
    return model->tests() ? 2.0 * model->test()->inputs.values.size() : 0;
  };
  views.observables = {[model](const Context& c) { return std::make_shared<Observables>(model->observables(c.start)); },
                       measuring};
  views.flow = {
      [model](const Context& c) { return std::make_shared<LinearFlow>(*model, c); },
      [model](const Context& c) { return recursion_work(*model, c, passes_of_a_search * c.end) / passes_of_a_search; }};
  return views;
}

}  // namespace sgdcast
