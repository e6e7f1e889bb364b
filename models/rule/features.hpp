#pragma once

#include <string_view>

#include "core/flags.hpp"

namespace sgdcast {

/// A way in which a problem departs from plain descent at a constant rate on independent samples. A method lists those
/// that it takes, and is refused any other.
enum class Feature {
  conjugate_gradient,
  scaling,
  sign,
  normalised,
  sign_error,
  recursive,
  clipping,
  buffer,
  nesterov,
  momentum,
  scheduled_momentum,
  optimal_momentum,
  adaptive_momentum,
  ramp,
  cap,
  full_hessian,
  batches,
  scheduled_batches,
  whole_batch,
  shuffled_rows,
  sequential_rows,
  annealing,
  drift,
  averaging,
  precondition,
  scheduled_rate,
  unit_rates,
  weight_decay,
  output_rate,
  friction,
  timed_model,  ///< The model's own coefficients change with time.
};

using Features = Flags<Feature>;

/// A feature that a problem has, and where it comes from.
struct Demand {
  Feature feature;
  std::string_view key;
  std::string_view words;  ///< They follow "it does not take".
};

constexpr Features scheduled_features{Feature::scheduled_rate, Feature::scheduled_momentum, Feature::scheduled_batches};
constexpr Features batch_features{Feature::batches, Feature::scheduled_batches, Feature::whole_batch};
constexpr Features framework_features{Feature::buffer, Feature::nesterov, Feature::weight_decay};

/// What a model of several units heeds beside its rate.
constexpr Features unit_features{Feature::unit_rates, Feature::weight_decay, Feature::output_rate, Feature::friction};

/// What an adaptive filter heeds.
constexpr Features filter_features{Feature::normalised, Feature::sign_error, Feature::recursive, Feature::weight_decay,
                                   Feature::scheduled_rate};

/// What the update loop and `chain_of` carry out, for any learning model.
constexpr Features chain_features = framework_features | scheduled_features | batch_features |
                                    Features{Feature::momentum,
                                             Feature::optimal_momentum,
                                             Feature::adaptive_momentum,
                                             Feature::ramp,
                                             Feature::cap,
                                             Feature::full_hessian,
                                             Feature::shuffled_rows,
                                             Feature::sequential_rows,
                                             Feature::scaling,
                                             Feature::sign,
                                             Feature::clipping,
                                             Feature::annealing,
                                             Feature::drift,
                                             Feature::averaging,
                                             Feature::precondition};

}  // namespace sgdcast
