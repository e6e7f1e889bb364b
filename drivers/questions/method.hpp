#pragma once

#include <string>
#include <string_view>

#include "problem/setup.hpp"

namespace sgdcast {

/// One method at work on one problem.
struct Task {
  const Setup& setup;
  Group& group;    ///< To be filled.
  Result& result;  ///< The methods before it, and the warnings.
  Observer observer;
  int threads = 0;

  void warn(const std::string& code, const std::string& text) const;
  /// Sets the coordinate t to the first `count` of the question's times.
  void set_times(size_t count) const;
  /// Sets learning_rate(t), after `set_times`.
  void set_rates(const Rule& rule) const;
};

/// A row in the table of methods.
struct Method {
  std::string_view question;
  std::string_view name;
  /// Whether the row is meant for this kind of model. Only the model is set.
  bool (*suits)(const Setup&);
  /// Why it cannot serve this problem; empty if it can.
  std::string (*obstacle)(const Setup&);
  void (*solve)(const Task&);
  /// Whether it runs beside the best method when none are named. Null: no.
  bool (*by_default)(const Setup&) = nullptr;
};

/// Every row, best predictor first within each question.
const std::vector<Method>& method_table();

/// The first row of each name that suits the model.
std::vector<const Method*> methods_for(std::string_view question, const Setup& setup);

template <class Kind>
bool model_is(const Setup& setup) {
  return setup.model_as<Kind>() != nullptr;
}

inline bool always(const Setup& /*setup*/) { return true; }

/// Refuses work of over about an hour on one core, given a rough count of arithmetic.
std::string work_obstacle(double operations, std::string_view remedy);

/// Work of a few seconds.
constexpr double cheap_work = 3e10;

// The parts of the table.
std::vector<Method> linear_curve_methods();
std::vector<Method> linear_stability_methods();
std::vector<Method> grid_methods();
std::vector<Method> expansion_methods();
std::vector<Method> state_simulation_methods();
std::vector<Method> network_methods();
std::vector<Method> committee_methods();
std::vector<Method> schedule_methods();

}  // namespace sgdcast
