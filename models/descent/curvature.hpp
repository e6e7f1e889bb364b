#pragma once

#include <functional>

#include "core/start.hpp"
#include "rule/rule.hpp"
#include "sgdcast/gradients.hpp"

namespace sgdcast {

/// The size of the loss's Hessian, or of its Gauss-Newton part.
struct Curvature {
  double largest_eigenvalue = 0;
  double trace = 0;
  double largest_sample = 0;  ///< The largest trace for one data row; 0 without rows.
  double spread = 0;  ///< The most, over directions, of <H^2> / <|H|> for a sample's H. 0 if it is not measured.

  /// (1 - momentum) over the largest of trace/B + 2 largest eigenvalue, spread/B + largest eigenvalue (1 - 1/B) and
  /// largest sample / 2B, for batch size B. The first is stable for Gaussian inputs with a margin of two, and the
  /// second for any; under the third no single sample can lengthen the error.
  double safe_rate(double batch, double momentum) const {
    return (1 - std::abs(momentum)) /
           std::max({trace / batch + 2 * largest_eigenvalue, spread / batch + largest_eigenvalue * (1 - 1 / batch),
                     largest_sample / (2 * batch)});
  }
  /// For the rule as it begins.
  double safe_rate(const Rule& rule) const {
    return safe_rate(rule.whole_batch ? inf : rule.batch->at(1),
                     rule.momentum_kind == Momentum::scalar ? rule.momentum->at(1) : 0);
  }
};

enum class Care { full, rough };

/// At these weights, for a model of one lane. The eigenvalue comes from the on-line power iteration (Orr 7.6) on exact
/// products, and from their Rayleigh quotient, whose mean over fresh samples has no upward bias. One sample's trace
/// costs about as much as `trace_products` products.
Curvature measure_curvature(const LearningModel& model, View weights, double trace_products, Random& random,
                            const Observer& observer = {}, Care care = Care::full);

using CurvatureAt = std::function<Curvature(View weights, Random& random, Care care)>;

/// A constant rate for the rule that has been tried: 0 if none is found.
///
/// It begins with the safe rate at the start. Short seeded runs, up to `end` if that is affordable, then show where the
/// weights go. The rate is lowered until they stay finite and the curvature allows it, both there and across a step.
/// If the model has a loss, it is lowered further while a lower rate ends far better.
double tried_rate(const std::shared_ptr<const LearningModel>& model, const Rule& rule, const Start& start, double end,
                  const CurvatureAt& curvature);

}  // namespace sgdcast
