#include "questions/infinite_moments.hpp"

#include <fmt/format.h>

#include <numeric>

#include "grid/frames.hpp"
#include "questions/linear.hpp"
#include "update/momentum.hpp"
#include "update/unbounded.hpp"

namespace sgdcast {
namespace {

constexpr std::string_view infinite_variance =
    "this rate is above the mean-square limit, so the variance is infinite; lower rule.learning_rate";

bool keeps_to(const Setup& setup, Features features) {
  return std::ranges::all_of(demands_of(setup), [&](const Demand& demand) { return features.has(demand.feature); });
}

// Nothing unless the rule is linear in the weights.
std::optional<std::vector<size_t>> unbounded_weights(const Setup& setup) {
  const Views& model = setup.model;
  if (model.update && keeps_to(setup, framework_features | Features{Feature::momentum, Feature::batches}))
    return unbounded_weights(*model.update.make(setup.context()), setup.rule);
  // A rule that uses the Hessian has its limit from the question of stability.
  if (!model.quadratic || !keeps_to(setup, recursion_features) ||
      std::ranges::count(model.quadratic->eigenvalues(), 0) > 0)
    return std::nullopt;
  const auto noise = model.quadratic->noise(Fidelity::exact, stability_products(setup));
  const bool is_stable = LinearStability(*noise, SteadyRule::of(setup.rule)).is_stable(setup.rule.at(1).rate);
  std::vector<size_t> all(is_stable ? 0 : model.dimension);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

const Variable* true_variable(const Task& task, std::string_view name) {
  const Group* truth = task.result.find(true_method(task.setup));
  return truth == nullptr ? nullptr : truth->find(name);
}

// Of one weight, from the first power on; inf for one that does not exist.
Vector known_powers(const Task& task) {
  const Setup& setup = task.setup;
  if (const Variable* own = true_variable(task, "moment")) return own->values;
  if (setup.model.dimension > 1 || !setup.model.update || !keeps_to(setup, {Feature::momentum, Feature::batches}))
    return {};
  return linear_moments(*setup.model.update.make(setup.context()), setup.rule.at(1), std::nullopt).value_or(Vector());
}

}  // namespace

void check_finite_variance(const Task& task) {
  if (unbounded_weights(task.setup).value_or(std::vector<size_t>()).empty()) return;
  if (task.setup.question.has_default_methods) throw SolverError(std::string(infinite_variance));
  task.warn("heavy_tail", fmt::format("The moments of {} do not hold: {}.", task.group.name, infinite_variance));
}

KnownMoments::KnownMoments(const Task& task)
    : task_(task), unbounded_(unbounded_weights(task.setup)), powers_(known_powers(task)) {}

std::optional<size_t> KnownMoments::orders() const {
  if (powers_.size() > 1) return powers_.size();
  const bool is_confined = !task_.setup.settings.grid.walls.empty();
  const bool is_told = true_variable(task_, "covariance") != nullptr && !task_.result.warned("domain_too_small");
  if (is_confined || unbounded_ || is_told) return highest_moment;
  return std::nullopt;
}

void KnownMoments::mark_infinite() const {
  const auto mark = [&](const std::string& name, size_t index) {
    for (Variable& variable : task_.group.variables) {
      if ((variable.name == name || variable.name == name + "_stderr") && index < variable.values.size())
        variable.values[index] = inf;
    }
  };
  const size_t d = task_.setup.model.dimension;
  const std::vector<size_t> weights = unbounded_.value_or(std::vector<size_t>());
  for (const size_t i : weights) {
    for (const size_t j : weights) mark("covariance", i * d + j);
  }
  size_t finite = weights.empty() ? highest_moment : 1;
  if (const auto first = std::ranges::find(powers_, inf); first != powers_.end()) finite = first - powers_.begin();
  if (finite < highest_moment && true_variable(task_, "moment") == nullptr) {
    const std::string higher = fmt::format("moments of order {} and above are infinite", finite + 1);
    task_.warn("heavy_tail",
               fmt::format("The simulated runs have a heavy tail: {}.",
                           weights.empty() ? higher + "; a lower rate lightens it" : std::string(infinite_variance)));
  }
  if (d > 1) return;
  for (size_t k = finite; k < highest_moment; ++k) mark("moment", k);
  if (finite < 1) mark("mean", 0);
  if (finite < 2) mark("covariance", 0);
}

}  // namespace sgdcast
