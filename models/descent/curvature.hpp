#pragma once

#include "core/start.hpp"
#include "rule/rule.hpp"
#include "sgdcast/gradients.hpp"

namespace sgdcast {

/// The size of the loss's Hessian, or of its Gauss-Newton part.
struct Curvature {
  double largest_eigenvalue = 0;
  double trace = 0;
  double largest_sample = 0;  ///< The largest trace for one data row; 0 without rows.

  /// (1 - momentum) / max(trace/B + 2 largest eigenvalue, largest sample / 2B), for batch size B. The first term is
  /// stable for Gaussian inputs with a margin of two; under the second no single sample can lengthen the error.
  double safe_rate(double batch, double momentum) const {
    return (1 - std::abs(momentum)) / std::max(trace / batch + 2 * largest_eigenvalue, largest_sample / (2 * batch));
  }
  /// For the rule as it begins.
  double safe_rate(const Rule& rule) const {
    return safe_rate(rule.whole_batch ? inf : rule.batch->at(1),
                     rule.momentum_kind == Momentum::scalar ? rule.momentum->at(1) : 0);
  }
};

/// At these weights, for a model of one lane. The eigenvalue comes from the on-line power iteration (Orr 7.6) on exact
/// products, and from their Rayleigh quotient, whose mean over fresh samples has no upward bias. One sample's trace
/// costs about as much as `trace_products` products.
Curvature measure_curvature(const LearningModel& model, View weights, double trace_products, Random& random,
                            const Observer& observer = {});

/// The worst of that over a few draws of the start.
Curvature worst_curvature(const LearningModel& model, const Start& start, double trace_products);

}  // namespace sgdcast
