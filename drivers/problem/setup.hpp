#pragma once

#include <filesystem>

#include "core/model.hpp"
#include "core/start.hpp"
#include "ensemble/ensemble.hpp"
#include "linear/linear_model.hpp"
#include "ode/integrator.hpp"
#include "problem/node.hpp"
#include "sgdcast/density.hpp"
#include "sgdcast/result.hpp"
#include "update/diffusion_form.hpp"

namespace sgdcast {

struct Method;

struct Question {
  std::string kind;
  std::vector<const Method*> methods;
  Vector times;  ///< Increasing. Empty for questions without time.

  std::vector<Formula> regions;
  Formula target;
  std::optional<double> max_rate;
  std::vector<std::string> controls;

  double end() const { return times.empty() ? 0 : times.back(); }
};

struct Settings {
  OdeOptions ode;
  EnsembleOptions simulation;
  double max_steps = 1e6;
  std::optional<double> time_step;
  double input_dimension = 1000;
  GridOptions grid;
  DiffusionForm diffusion = DiffusionForm::second_moment;
  size_t kramers_moyal_order = 3;
  std::optional<size_t> perturbation_order;
  Fidelity fidelity = Fidelity::exact;  ///< Of the dynamics on which a schedule is optimised.
  bool poisson_timing = false;          ///< small_noise.diffusion = "second_moment"
};

/// A validated problem.
struct Setup {
  std::string model_kind;
  std::shared_ptr<const Model> model;
  bool counts_updates = true;  ///< Otherwise time is continuous.
  Rule rule;
  bool has_rate = false;
  Start start;
  bool has_start = false;  ///< Otherwise `start` is the model's default.
  Question question;
  Settings settings;

  std::string resolved;
  std::vector<Warning> warnings;
  std::map<std::string, std::string> attributes;  ///< For the result's root.
  std::vector<std::filesystem::path> files;       ///< All that it was read from.

  template <class Kind>
  const Kind* model_as() const {
    return dynamic_cast<const Kind*>(model.get());
  }
};

/// Throws InputError with the file, line and key.
Setup read_setup(const ProblemSource& source);

}  // namespace sgdcast
