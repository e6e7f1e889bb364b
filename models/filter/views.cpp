#include "control/optimise.hpp"
#include "filter/bank.hpp"
#include "filter/limits.hpp"
#include "filter/theory.hpp"

namespace sgdcast::filter {
namespace {

// The mean squares of LMS in independence theory, with the rate as the control and the excess as the objective.
class ControlledModes final : public ControlledSystem {
 public:
  ControlledModes(const Wiener& wiener, double noise_variance, Vector start)
      : variances_(wiener.modes.values),
        missed_(wiener.missed),
        floor_(missed_ + noise_variance),
        start_(std::move(start)) {}

  Vector initial_state() override { return start_; }

  void rhs(double /*time*/, View state, View controls, Span change) override {
    const double rate = controls[0];
    const double mse = floor_ + dot(variances_, state);
    for (size_t i = 0; i < state.size(); ++i)
      change[i] = rate * variances_[i] * (rate * (mse + 2 * variances_[i] * state[i]) - 2 * state[i]);
  }

  void pull_back(double /*time*/, View state, View controls, View costate, Span by_state, Span by_controls) override {
    const double rate = controls[0];
    const double shared = dot(costate, variances_);
    by_controls[0] = 2 * rate * shared * (floor_ + dot(variances_, state));
    for (size_t i = 0; i < state.size(); ++i) {
      by_state[i] = rate * variances_[i] * (rate * shared + 2 * costate[i] * (rate * variances_[i] - 1));
      by_controls[0] += 2 * costate[i] * variances_[i] * state[i] * (2 * rate * variances_[i] - 1);
    }
  }

  double objective(View state, Span gradient) override {
    std::ranges::copy(variances_, gradient.begin());
    return missed_ + dot(variances_, state);
  }

  bool is_discrete() const override { return true; }
  double cost() const override { return 20 + 8.0 * start_.size(); }

 private:
  View variances_;
  double missed_, floor_;
  Vector start_;
};

class FilterFlow final : public Flow {
 public:
  FilterFlow(const Model& model, const Context& context)
      : model_(model), context_(context), wiener_(std::make_shared<Wiener>(model)) {
    rate_.highest = context.max_rate ? *context.max_rate : trusted_rate(model, {}, context.observer);
    rate_.typical = std::min(independent_limit(wiener_->modes.values, 0) / 2, rate_.highest);
  }

  Control rate() const override { return rate_; }
  bool may_stride() const override { return true; }

  std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& /*controls*/) const override {
    return std::make_unique<ControlledModes>(*wiener_, model_.noise_variance(), theory().mean_squares());
  }

  double objective(const Rule& rule, const Observer& observer) const override {
    return course_of(rule, Vector{context_.end}, observer).rows[0][0];
  }

  Course follow(const Rule& rule, View times, const OdeOptions& /*options*/, const Observer& observer) const override {
    Course course = course_of(rule, times, observer);
    if (!rule.rate->is_constant()) course.remarks = review_rate(model_, rule, context_.end, observer);
    return course;
  }

  Course follow_greedy(View times, const OdeOptions& /*options*/, const Observer& observer) const override {
    const auto modes = system({});
    const Policy policy = greedy_policy(*modes, rate_);
    Independence recursion = theory();
    Course course;
    std::array<double, 1> rate{};
    for (double t = 0; course.rows.size() < times.size(); ++t) {
      const bool is_asked = t == times[course.rows.size()];
      if (is_asked) {
        poll(observer, t / context_.end);
        const Vector weights = model_.miss(recursion.mean_miss());
        course.rows.push_back(
            observed(model_, recursion.excess(), recursion.deviation(), View(weights).first(model_.taps)));
      }
      const double before = rate[0];
      policy(t + 1, recursion.mean_squares(), rate);
      if (is_asked) course.rates.push_back(t == 0 ? rate[0] : before);
      recursion.update(rate[0]);
    }
    return course;
  }

 private:
  Independence theory() const { return {model_, {}, wiener_, context_.start.at}; }

  Course course_of(const Rule& rule, View times, const Observer& observer) const {
    Independence recursion = theory();
    const Context context{
        .rule = rule, .start = context_.start, .end = context_.end, .observer = observer, .times = times};
    return filter::follow(model_, recursion, context, Independence::work(model_, {}));
  }

  const Model& model_;
  Context context_;
  std::shared_ptr<const Wiener> wiener_;
  Control rate_;
};

}  // namespace

Views views_of(const std::shared_ptr<const Model>& model) {
  Views views{.dimension = model->taps, .heeds = filter_features, .controls = {"learning_rate"}, .filter = model};
  if (model->input.recording) views.last_time = std::max<double>(1, model->input.recording->samples.size() - 1);
  views.automatic_rate = [model](const Context& c) { return trusted_rate(*model, Adaptation::of(c.rule), c.observer); };
  views.review = [model](const Context& c) { return review_rate(*model, c.rule, c.end, c.observer); };
  views.observables = {[model](const Context&) { return std::make_shared<Observables>(observables(*model)); }};
  views.runs = {[model](const Context& c) { return real_runs(*model, c); },
                [model](const Context& c) {
                  return Bank::work(*model, Adaptation::of(c.rule)) * (c.end + 2 * model->span()) +
                         10 * model->input.memory();
                }};
  views.flow = {
      [model](const Context& c) { return std::make_shared<FilterFlow>(*model, c); },
      [model](const Context& c) { return Independence::work(*model, {}) * c.end + Wiener::work(*model) / 100; },
      [model](const Context&) -> std::string {
        if (model->input.recording || model->drift_variance > 0)
          return "a filter's schedule needs an input that is a process, and no drift";
        return model->taps > max_matrix_taps ? "it takes up to 4,096 taps" : "";
      }};
  return views;
}

}  // namespace sgdcast::filter
