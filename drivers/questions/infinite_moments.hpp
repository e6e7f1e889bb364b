#pragma once

#include "questions/method.hpp"

// An equilibrium's moments may not exist, and neither a sample nor a Gaussian shows that.
namespace sgdcast {

/// For an approximation whose moments are always finite. If the variance is known to be infinite, it warns, or as a
/// default method gives no answer.
void check_finite_variance(const Task& task);

/// What a linear rule, walls or the true method's answer tell of the moments that a simulation has measured.
class KnownMoments {
 public:
  /// The task must outlive it.
  explicit KnownMoments(const Task& task);

  /// Up to which order they may be stored; nothing if the sample must tell.
  std::optional<size_t> orders() const;
  /// Sets to inf the stored moments that do not exist, and their standard errors.
  void mark_infinite() const;

 private:
  const Task& task_;
  std::optional<std::vector<size_t>> unbounded_;
  Vector powers_;
};

}  // namespace sgdcast
