#include "linear/controlled.hpp"
#include "linear/stability.hpp"
#include "questions/linear.hpp"
#include "questions/schedule.hpp"

namespace sgdcast {
namespace {

class LinearSchedulable final : public Schedulable {
 public:
  explicit LinearSchedulable(const Setup& setup)
      : setup_(setup), problem_(linear_problem(setup, setup.settings.fidelity, 300 * setup.question.end())) {
    const double limit = LinearStability(*problem_.noise, SteadyRule::of(setup.rule)).max_rate();
    rate_.highest = setup.question.max_rate.value_or(limit);
    rate_.typical = std::min(limit / 2, rate_.highest);
  }

  Control rate() const override { return rate_; }
  double floor() const override { return 0; }
  bool may_stride() const override { return !setup_.rule.has_momentum() && setup_.rule.batch->is_constant(); }

  std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& controls) const override {
    return std::make_unique<ControlledRecursion>(problem_, is_control(controls, "learning_rate"),
                                                 is_control(controls, "momentum"));
  }

  double objective(const Rule& rule, const Observer& observer) const override {
    return exact_curve({problem_.noise, rule, problem_.start}, Vector{setup_.question.end()}, observer)
        .back()
        .excess_loss;
  }

  double store(const Task& task, const Rule& rule) const override {
    const LinearCurve curve = exact_curve({problem_.noise, rule, problem_.start}, setup_.question.times, task.observer);
    if (curve.size() < setup_.question.times.size()) throw Interrupted();
    store_linear_curve(task, curve);
    task.set_rates(rule);
    return curve.back().excess_loss;
  }

  double store_greedy(const Task& task) const override {
    ControlledRecursion system(problem_, true, false);
    LinearCurve curve;
    const auto observe = [&](View state) {
      curve.push_back(finished(system.recursion().measure(state), problem_.start));
      return Vector();
    };
    const ControlledPath path =
        follow_policy(system, greedy_policy(system, rate_), 1, setup_.question.times, {}, {}, observe, task.observer);
    store_linear_curve(task, curve);
    task.group.set({"learning_rate", "learning rate", {"t"}, path.controls.values});
    return curve.back().excess_loss;
  }

  std::string simulate(const Task& task, const Rule& rule) const override {
    simulate_linear(task, rule);
    return "excess_loss";
  }

 private:
  const Setup& setup_;
  LinearProblem problem_;
  Control rate_;
};

}  // namespace

std::unique_ptr<Schedulable> linear_schedulable(const Setup& setup) {
  return std::make_unique<LinearSchedulable>(setup);
}

double linear_window_work(const Setup& setup) {
  return recursion_work(setup, setup.settings.fidelity, 300 * setup.question.end()) / 300;
}

}  // namespace sgdcast
