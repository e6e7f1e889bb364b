#pragma once

#include "filter/filter.hpp"

// Approximations that know the input only by its spectrum.
namespace sgdcast::filter {

Matrix toeplitz(View row);

/// The eigenvectors of R = E u u', and the best fixed weights.
struct Wiener {
  explicit Wiener(const Model& model);
  static double work(const Model& model) {
    const double samples = model.input.recording ? model.input.recording->samples.size() : 0;
    return 8 * std::pow(model.taps, 3) + (samples + model.span()) * model.span();
  }

  Eigensystem modes;
  Vector best;        ///< The weights.
  Vector rest;        ///< What they leave of the system.
  double missed = 0;  ///< The power of that.
};

/// For Gaussian u with these variances, E[f(u) / (regularization + |u|^2)^n] is an integral over s > 0 of s^(n-1)
/// times a Gaussian mean. This is its quadrature.
struct NormalisedMeans {
  NormalisedMeans(View variances, double regularization);

  /// E[x^2 / (regularization + |u|^2)^n] for a component x of this variance, and n = 1 or 2.
  double of_square(double variance, int n) const;

  Vector nodes, weights;
};

/// Independence theory: the input vectors are independent and Gaussian. It follows the mean and the mean square of the
/// error in each mode.
class Independence final : public Recursion {
 public:
  Independence(const Model& model, const Adaptation& rule, std::shared_ptr<const Wiener> wiener, View weights);
  static double work(const Model& model, const Adaptation& rule) {
    return 50 + (rule.gain == Gain::normalised ? 50.0 : 15.0) * model.taps;
  }

  double update(double rate) override;
  double deviation() const override;
  Vector mean_miss() const override;
  SteadyState steady_state(double rate);

  double excess() const { return wiener_->missed + dot(wiener_->modes.values, squares_); }
  const Vector& mean_squares() const { return squares_; }

 private:
  void set_coefficients(double excess);
  bool settle(double rate, double excess);

  const Model& model_;
  Adaptation rule_;
  std::shared_ptr<const Wiener> wiener_;
  Vector best_, means_, squares_;  ///< In the modes.
  // The rule's part of an update is  m' = m - rate a m,  k' = k - 2 rate a k + rate^2 (own k + C'C k + floor).
  Vector a_, own_, floor_;
  Matrix coupling_;
  Vector seen_;  ///< For RLS, the discounted sum of each mode's power.
};

/// Of LMS in independence theory, for the mean square.
double independent_limit(View eigenvalues, double leak);

/// The theory of long filters, for LMS and NLMS at a constant rate: recent updates feed back on the error through a
/// fixed filter, and each mode then relaxes by itself.
class DelayLine {
 public:
  static constexpr double max_memory = 1e6;

  DelayLine(const Model& model, const Adaptation& rule, double rate, View weights);
  Course course(View times, double window) const;
  SteadyState steady_state() const;

 private:
  /// Over `count` times from `first` on.
  SteadyState mean_over(double first, double count) const;

  const Model& model_;
  SteadyState start_, floor_;
  Vector initial_, final_, decay_, power_;  ///< Of each mode.
};

}  // namespace sgdcast::filter
