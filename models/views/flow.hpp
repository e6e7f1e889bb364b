#pragma once

#include <string>

#include "ode/integrator.hpp"
#include "rule/rule.hpp"
#include "sgdcast/systems.hpp"

namespace sgdcast {

/// A warning with its code, or with an empty code a note on how to read an answer.
struct Remark {
  std::string code;
  std::string text;
};

/// The expected observables along a flow.
struct Course {
  std::vector<Vector> rows;  ///< One for each time reached, laid out as the model's Observables.
  Vector rates;              ///< At those times, if a policy chose them.
  std::vector<Remark> remarks;
};

/// Deterministic equations for what a model does on average, with parts of the rule as named controls. Its objective
/// is the first observable at the last time.
class Flow {
 public:
  virtual ~Flow() = default;

  /// The learning rate's typical value and its bound.
  virtual Control rate() const = 0;
  /// Objectives below this are rounding.
  virtual double floor() const { return 0; }
  /// For the rate alone; see `find_schedule`.
  virtual bool may_stride() const { return false; }
  /// The equations with these of question.controls open, in the order rates, weight decay, momentum, batch size.
  /// With the batch size, the last component of the state counts the samples.
  virtual std::unique_ptr<ControlledSystem> system(const std::vector<std::string>& controls) const = 0;

  /// It may be less accurate than `follow`.
  virtual double objective(const Rule& rule, const Observer& observer) const = 0;
  virtual Course follow(const Rule& rule, View times, const OdeOptions& options, const Observer& observer) const = 0;
  /// Under the rate that lowers the objective fastest at each instant.
  virtual Course follow_greedy(View times, const OdeOptions& options, const Observer& observer) const = 0;
  /// What is wrong with a rule that the user gave, judged by its course.
  virtual std::vector<Remark> review(const Rule& /*rule*/, const Course& /*course*/) const { return {}; }
};

inline bool is_control(const std::vector<std::string>& controls, std::string_view name) {
  return std::ranges::count(controls, name) > 0;
}

}  // namespace sgdcast
