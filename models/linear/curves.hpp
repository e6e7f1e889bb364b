#pragma once

#include "linear/moments.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {

struct LinearProblem {
  std::shared_ptr<const GradientNoise> noise;
  Rule rule;
  ModeStart start;
};

/// One entry for each time, or for fewer if the observer stopped it. From an overflow on the entries are inf.
/// Means are kept only up to `max_stored_components` modes.
using LinearCurve = std::vector<LinearMeasures>;

/// Measures as a curve holds them.
LinearMeasures finished(LinearMeasures measures, const ModeStart& start);

/// Whether `exact_curve` can reach far times in about 10 sqrt(t) products, for a stable rate.
bool can_leap(const Rule& rule);

LinearCurve exact_curve(const LinearProblem& problem, View times, const Observer& observer = {});

/// The change in one update taken as a time derivative: Orr D.12 and 6.9 for the exact closure; 2.17 to 2.26, 4.2 to
/// 4.11 and 5.19 to 5.21 for the others.
LinearCurve integrated_curve(const LinearProblem& problem, Closure closure, View times, const OdeOptions& options,
                             const Observer& observer = {});

/// For an annealing rule with a constant mu0, momentum and batch: exact up to the switch, then Orr 4.16 and 6.12.
LinearCurve asymptotic_curve(const LinearProblem& problem, View times, const Observer& observer = {});

}  // namespace sgdcast
