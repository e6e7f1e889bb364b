#pragma once

#include "control/optimise.hpp"
#include "questions/method.hpp"

namespace sgdcast {

/// What the question `schedule` needs of a family of models.
class Schedulable {
 public:
  virtual ~Schedulable() = default;

  /// The learning rate's typical value and its bound.
  virtual Control rate() const = 0;
  virtual double floor() const = 0;
  /// For the rate alone; see `find_schedule`.
  virtual bool may_stride() const { return false; }
  /// The dynamics with these of question.controls open, in the order rates, weight decay, momentum.
  virtual std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& controls) const = 0;

  /// The objective under a rule, on the predicted dynamics. It may be less accurate than `store`.
  virtual double objective(const Rule& rule, const Observer& observer) const = 0;
  /// These store the curve's variables in the task's group, and return the objective.
  virtual double store(const Task& task, const Rule& rule) const = 0;
  virtual double store_greedy(const Task& task) const = 0;
  /// Returns the name of the variable that ends in the objective.
  virtual std::string simulate(const Task& task, const Rule& rule) const = 0;
};

/// The setup must outlive them.
std::unique_ptr<Schedulable> linear_schedulable(const Setup& setup);
std::unique_ptr<Schedulable> committee_schedulable(const Setup& setup);

/// Rough count of arithmetic for one forward solve over the window.
double linear_window_work(const Setup& setup);
double committee_window_work(const Setup& setup);

std::string committee_simulation_obstacle(const Setup& setup);
bool committee_simulation_is_cheap(const Setup& setup);

inline bool is_control(const std::vector<std::string>& controls, std::string_view name) {
  return std::ranges::count(controls, name) > 0;
}

}  // namespace sgdcast
