#include "questions/infinite_moments.hpp"

#include <fmt/format.h>

#include "questions/grid.hpp"
#include "update/unbounded.hpp"

namespace sgdcast {
namespace {

constexpr std::string_view infinite_variance =
    "this rate is above the mean-square limit, so the variance is infinite; lower rule.learning_rate";

std::vector<size_t> unbounded_weights(const Setup& setup) {
  constexpr Features followed{Feature::momentum, Feature::batches};
  const auto is_followed = [&](const Demand& demand) { return followed.has(demand.feature); };
  if (!setup.model.update || !std::ranges::all_of(demands_of(setup), is_followed)) return {};
  return unbounded_weights(*setup.model.update.make(setup.context()),
                           diffusion_view(setup, DiffusionForm::variance)->linearise,
                           setup.model.dimension * (setup.rule.has_momentum() ? 2 : 1));
}

}  // namespace

void check_finite_variance(const Task& task) {
  if (unbounded_weights(task.setup).empty()) return;
  if (task.setup.question.has_default_methods) throw SolverError(std::string(infinite_variance));
  task.warn("heavy_tail", fmt::format("The moments of {} do not hold: {}.", task.group.name, infinite_variance));
}

void mark_infinite_moments(const Task& task) {
  const auto mark = [&](const std::string& name, size_t index) {
    for (Variable& variable : task.group.variables) {
      if (variable.name == name || variable.name == name + "_stderr") variable.values[index] = inf;
    }
  };
  const size_t d = task.setup.model.dimension;
  const std::vector<size_t> weights = unbounded_weights(task.setup);
  for (const size_t i : weights) {
    for (const size_t j : weights) mark("covariance", i * d + j);
  }
  const Group* truth = task.result.find(true_method(task.setup));
  const Variable* known = truth == nullptr ? nullptr : truth->find("moment");
  if (known == nullptr && !weights.empty())
    task.warn("heavy_tail", fmt::format("The simulated runs have a heavy tail: {}.", infinite_variance));
  if (d > 1) return;
  const size_t powers = task.group.at("moment").size();
  size_t finite = weights.empty() ? powers : 1;
  if (known != nullptr && std::ranges::count(known->values, inf) > 0)
    finite = std::ranges::find(known->values, inf) - known->values.begin();
  for (size_t k = finite; k < powers; ++k) mark("moment", k);
  if (finite < 1) mark("mean", 0);
  if (finite < 2) mark("covariance", 0);
}

}  // namespace sgdcast
