#pragma once

#include <string>
#include <string_view>

#include "problem/readers.hpp"

// The tables of questions and of methods.
namespace sgdcast {

/// A variable by which methods are compared.
struct Headline {
  std::string_view variable;
  double share = 0.1;  ///< By which two methods may differ, beyond their own errors.
  double floor = 0;    ///< A smaller value is judged as if it were this large.
};

/// A row in the table of questions.
struct QuestionKind {
  std::string_view name;
  std::array<std::string_view, 12> keys;  ///< Of [question], beside kind and methods.
  void (*read)(const Section& question, Setup& setup);
  /// The answer in a sentence or a few, from the result alone, so that a stored file reads like a fresh one.
  std::string (*answer)(const Result& result, const Group& best);
  std::array<Headline, 7> headlines;
  std::string_view leader = "exact";  ///< The method that the others are judged by.
  bool ranks = false;                 ///< Its methods differ on purpose, and are ranked by their objective.
  bool settles = false;               ///< It asks for the state after infinite time.
};

extern const QuestionKind action_question;
extern const QuestionKind curve_question, stability_question, density_question, equilibrium_question, passage_question,
    schedule_question;
extern const QuestionKind spectrum_question;

std::span<const QuestionKind* const> question_table();
/// The question that a result answers; null if it names none.
const QuestionKind* question_of(const Result& result);

/// One method at work on one problem.
struct Task {
  const Setup& setup;
  Group& group;    ///< To be filled.
  Result& result;  ///< The methods before it, and the warnings.
  Observer observer;
  int threads = 0;

  Context context() const { return setup.context(observer); }
  GridOptions grid() const {
    GridOptions options = setup.settings.grid;
    options.threads = threads;
    return options;
  }
  /// Makes the view, and passes on what it remarks.
  template <class T>
  std::shared_ptr<const T> view(const Offer<T>& offer, const Context& context) const {
    if (offer.remarks) remark(offer.remarks(context));
    return offer.make(context);
  }

  void warn(const std::string& code, const std::string& text) const;
  void remark(const std::vector<Remark>& remarks) const;
  /// Sets a relative `error_estimate`, and judges it by `check_error`.
  void set_error(double error, std::string_view remedy) const;
  /// Sets the coordinate t to the first `count` of the question's times.
  void set_times(size_t count) const;
  /// Sets learning_rate(t), after `set_times`.
  void set_rates(const Rule& rule) const;
  /// Sets t, the observables over it, and the rates if the course has them.
  void set_course(const Observables& observables, const Course& course) const;
};

/// Sets a key of the stored problem to what a default came to, so that it gives the same result again.
void restate(Result& result, std::string_view key, Node value);

/// Rough counts of arithmetic.
struct Cost {
  double operations = 0;      ///< At the least. Over about an hour on one core, the method is refused.
  std::string_view remedy;    ///< For that.
  double usual = operations;  ///< By which it is cheap or not.
};

/// When a method runs if none are named, beside the first that can serve the problem.
enum class Default {
  never,
  unless_dear,  ///< Not even as the first, unless it is cheap or the only one.
  if_cheap,
  always
};

/// A row in the table of methods.
struct Method {
  const QuestionKind* question;
  std::string_view name;
  Needs needs;           ///< Of the model. Among rows of one name, the first whose needs are met stands.
  Features takes;        ///< Any other feature is refused, with the key that set it.
  std::string_view why;  ///< Said of such a refusal. May be empty.
  std::vector<SettingsReader> reads;
  void (*solve)(const Task&);
  Default by_default = Default::never;
  Cost (*cost)(const Setup&) = nullptr;
  /// What else keeps it from this problem; empty if nothing does.
  std::string (*obstacle)(const Setup&) = nullptr;
  bool is_sampled = false;  ///< It makes real runs, and has standard errors.
  /// If it is set and false, the method runs only when it is named or no other can.
  bool (*suits)(const Setup&) = nullptr;
};

/// Every row, best predictor first within each question.
const std::vector<Method>& method_table();

/// The rows that stand for this question and model.
std::vector<const Method*> methods_for(const QuestionKind& question, const Views& model);

/// Why a method cannot serve a problem; empty if it can.
std::string refusal_of(const Method& method, const Setup& setup);

bool runs_by_default(const Method& method, const Setup& setup);
bool is_sampled(const Group& group);

/// Why work is refused; empty if it is not.
std::string work_obstacle(const Cost& cost);

/// Work of a few seconds.
constexpr double cheap_work = 3e10;

/// The method that makes no approximation to the model.
std::string_view true_method(const Setup& setup);

/// Warns of each method whose headlines are too far from the leader's. If real runs show that the leader's
/// approximation is poor, the attribute `trusted_method` names them instead.
void compare_methods(const Setup& setup, Result& result);

// The parts of the table.
std::vector<Method> action_methods();
std::vector<Method> filter_curve_methods();
std::vector<Method> filter_stability_methods();
std::vector<Method> linear_curve_methods();
std::vector<Method> linear_stability_methods();
std::vector<Method> training_methods();
std::vector<Method> flow_methods();
std::vector<Method> simulation_methods();
std::vector<Method> local_methods();
std::vector<Method> grid_methods();
std::vector<Method> spectrum_methods();
std::vector<Method> expansion_methods();
std::vector<Method> state_simulation_methods();
std::vector<Method> schedule_methods();
std::vector<Method> typed_ode_methods();

}  // namespace sgdcast
