#include "questions/infinite_moments.hpp"

#include <fmt/format.h>

#include <numeric>

#include "questions/linear.hpp"
#include "update/unbounded.hpp"

namespace sgdcast {
namespace {

constexpr std::string_view infinite_variance =
    "this rate is above the mean-square limit, so the variance is infinite; lower rule.learning_rate";

std::vector<size_t> unbounded_weights(const Setup& setup) {
  const Views& model = setup.model;
  const auto keeps_to = [demands = demands_of(setup)](Features features) {
    return std::ranges::all_of(demands, [&](const Demand& demand) { return features.has(demand.feature); });
  };
  if (model.update && keeps_to(framework_features | Features{Feature::momentum, Feature::batches}))
    return unbounded_weights(*model.update.make(setup.context()), setup.rule);
  // A rule that uses the Hessian has its limit from the question of stability.
  constexpr double products = 400;
  if (!model.quadratic || !keeps_to(recursion_features) || std::ranges::count(model.quadratic->eigenvalues(), 0) > 0)
    return {};
  const auto noise = model.quadratic->noise(Fidelity::exact, products);
  std::vector<size_t> all(model.dimension);
  std::iota(all.begin(), all.end(), 0);
  return LinearStability(*noise, SteadyRule::of(setup.rule)).is_stable(setup.rule.at(1).rate) ? std::vector<size_t>()
                                                                                              : all;
}

// Whether some variance rests on a few runs among many, as one that does not exist mostly will.
bool rests_on_few(const Group& group, size_t dimension) {
  constexpr double few = 25;
  constexpr double high_kurtosis = 30;
  for (size_t k = 0; k < square(dimension); k += dimension + 1) {
    const double carrying = square(group.at("covariance").values[k] / group.at("covariance_stderr").values[k]);
    if (carrying < std::min(few, group.at("runs").values[0] / high_kurtosis)) return true;
  }
  return false;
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
  if (truth == nullptr && rests_on_few(task.group, d))
    task.warn("heavy_tail",
              "A few simulated runs carry the variance, which may not exist; raise simulation.runs to see whether it "
              "settles, or lower the rate.");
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
