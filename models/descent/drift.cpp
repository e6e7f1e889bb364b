#include "descent/drift.hpp"

#include "core/scalar_search.hpp"

namespace sgdcast {

DriftSwitch::DriftSwitch(size_t components, const Anneal& anneal)
    : anneal_(anneal), mean_(components), variance_(components), awaited_(components) {}

void DriftSwitch::observe(double t, const double* gradient, size_t stride) {
  const double window = std::min(t, 50 + t / 20);
  const double weight = 1 / window;
  for (size_t i = 0; i < mean_.size(); ++i) {
    const double surprise = gradient[i * stride] - mean_[i];
    mean_[i] += weight * surprise;
    variance_[i] = (1 - weight) * (variance_[i] + weight * surprise * surprise);
  }
  if (t < anneal_.warm_up) return;

  size_t pending = 0;
  if (searching_ && armed_) {
    // A weight whose gradient has died away, such as one into a dead unit, keeps its last sign for ever.
    const double dead = 1e-8 * sum(variance_) / variance_.size();
    for (size_t i = 0; i < mean_.size(); ++i) {
      awaited_[i] = awaited_[i] * mean_[i] > 0 && variance_[i] + square(mean_[i]) > dead ? awaited_[i] : 0;
      pending += awaited_[i] != 0 ? 1 : 0;
    }
  } else {
    const double bound = searching_ ? 0 : square(anneal_.threshold) * weight;
    for (size_t i = 0; i < mean_.size(); ++i) {
      awaited_[i] = square(mean_[i]) > bound * variance_[i] ? std::copysign(1.0, mean_[i]) : 0;
      pending += awaited_[i] != 0 ? 1 : 0;
    }
    armed_ = true;
  }
  if (searching_ == (pending > 0)) return;
  searching_ = !searching_;
  first_switch_ = std::min(first_switch_, t);
  ++switches_;
}

double default_drift_threshold(size_t components) {
  return find_root([&](double level) { return std::erfc(level) * components - 1e-5; }, 0, 10, 20);
}

}  // namespace sgdcast
