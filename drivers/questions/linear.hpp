#pragma once

#include "linear/linear_views.hpp"
#include "questions/method.hpp"

// What the methods on the moment recursion share.
namespace sgdcast {

/// The rules under which the first two moments close.
constexpr Features recursion_features =
    scheduled_features | batch_features |
    Features{Feature::momentum,  Feature::optimal_momentum, Feature::adaptive_momentum, Feature::ramp,
             Feature::annealing, Feature::averaging,        Feature::precondition};
constexpr std::string_view no_recursion = "the moments then have no closed recursion";

constexpr Features asymptotic_features = recursion_features - scheduled_features - Features{Feature::averaging};
constexpr std::string_view no_asymptotics = "it describes annealing from constant settings";

inline std::string annealing_obstacle(const Setup& setup) {
  return setup.rule.anneal ? "" : "it describes annealing; set rule.anneal";
}

/// Directions that no training row reaches are left out of the recursion, though decay moves them and test rows see
/// their spread.
inline std::string idle_obstacle(const Setup& setup) {
  const auto& model = setup.model.quadratic;
  const bool matters = model && (setup.rule.has_weight_decay() || (model->tests() && !setup.start.is_point()));
  return matters && model->has_idle_part(setup.start)
             ? "the start has a part that the training rows leave undetermined, which it cannot follow here; start at 0"
             : "";
}

/// About how often a search for the limit applies the noise.
inline double stability_products(const Setup& setup) {
  return setup.rule.has_momentum() ? 400 : setup.has_rate ? 100 : 30;
}

inline Context context_at(const Setup& setup, Fidelity fidelity) {
  Context context = setup.context();
  context.approximation.fidelity = fidelity;
  return context;
}

}  // namespace sgdcast
