#pragma once

#include <filesystem>

#include "core/model.hpp"
#include "core/start.hpp"
#include "ensemble/ensemble.hpp"
#include "ode/integrator.hpp"
#include "problem/node.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

struct Method;

struct Question {
  std::string kind;
  std::vector<const Method*> methods;
  Vector times;  ///< Increasing. Empty for questions without time.

  double end() const { return times.empty() ? 0 : times.back(); }
};

struct Settings {
  OdeOptions ode;
  EnsembleOptions simulation;
  bool poisson_timing = false;  ///< small_noise.diffusion = "second_moment"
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
