#pragma once

#include <filesystem>

#include "problem/node.hpp"
#include "sgdcast/density.hpp"
#include "sgdcast/result.hpp"
#include "views/views.hpp"

namespace sgdcast {

struct Method;
struct Preparation;
struct QuestionKind;

struct Question {
  const QuestionKind* kind = nullptr;
  std::vector<const Method*> methods;
  bool has_default_methods = false;  ///< Then one that fails is left out.
  Vector times;                      ///< Increasing. Empty for questions without time.
  double epoch = 0;                  ///< Updates in one; 0 without rows or a constant batch size.
  double window = 1;                 ///< Updates over which a filter's errors are averaged.
  bool needs_rate = true;            ///< Otherwise the rule may leave it open.

  std::vector<Formula> regions;
  std::vector<Formula> targets;
  bool splits = false;  ///< The targets are told apart.
  bool fields = false;
  size_t modes = 0;  ///< Of a spectrum.
  Vector to;
  bool asks_tail = false;
  std::optional<double> max_rate;
  std::vector<std::string> controls;
  double samples = 0;  ///< For all updates together, if the batch size is a control.

  double end() const { return times.empty() ? 0 : times.back(); }
};

struct Settings {
  Approximation approximation;
  OdeOptions ode;
  EnsembleOptions simulation;
  bool adapts_runs = false;  ///< Then `simulation.runs` is the most.
  double max_steps = 1e6;
  bool has_max_steps = false;
  std::optional<double> time_step;
  GridOptions grid;
  size_t kramers_moyal_order = 3;
  std::optional<size_t> perturbation_order;
  bool poisson_timing = false;  ///< small_noise.diffusion = "second_moment"
};

/// A validated problem.
struct Setup {
  std::string model_name;  ///< For messages and the result. What the model can do is in its views.
  Views model;
  Rule rule;
  bool has_rate = false;
  Start start;
  bool has_start = false;  ///< Otherwise `start` is the model's default.
  Question question;
  Settings settings;

  std::string resolved;
  std::vector<Warning> warnings;
  std::map<std::string, std::string> attributes;   ///< For the result's root.
  std::vector<std::filesystem::path> files;        ///< All that it was read from.
  std::shared_ptr<TableFiles> tables;              ///< Those of the source.
  std::shared_ptr<const Preparation> preparation;  ///< Of a model on data.

  /// For the model's views, under the problem's own rule or another.
  Context context(const Observer& observer = {}) const { return context(rule, observer); }
  Context context(const Rule& other, const Observer& observer) const {
    return {other,    start,          question.end(), settings.approximation, &settings.grid, question.max_rate,
            observer, question.times, question.window};
  }
};

/// The start, times and regions, as the grid solvers take them.
DensityProblem density_problem(const Setup& setup);

/// The features of the rule and of the model.
std::vector<Demand> demands_of(const Setup& setup);

}  // namespace sgdcast
