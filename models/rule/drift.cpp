#include "rule/drift.hpp"

#include "core/scalar_search.hpp"
#include "rule/transform.hpp"

namespace sgdcast {
namespace {

class AnnealByDrift final : public Transform {
 public:
  AnnealByDrift(Rule rule, TileShape shape)
      : rule_(std::move(rule)),
        switches_(shape.lanes, DriftSwitch(shape.dimension, *rule_.anneal)),
        gradient_(shape.dimension * shape.lanes),
        since_(shape.lanes),
        rates_(since_),
        carried_(since_),
        was_searching_(shape.lanes) {}

  void apply(Step& step) override {
    step.is_searching = true;
    for (size_t lane = 0; lane < switches_.size(); ++lane) {
      const bool searching = switches_[lane].is_searching();
      if (!searching) ++since_[lane];
      const Update shares = rule_.annealed({.rate = 1, .momentum = 1}, since_[lane]);
      rates_[lane] = shares.rate;
      carried_[lane] = searching || was_searching_[lane] != 0 ? 0 : shares.momentum;
      was_searching_[lane] = searching ? 1 : 0;
      step.is_searching = step.is_searching && searching;
    }
    step.carried = carried_;
    step.direction.scale(rates_);
    if (std::ranges::any_of(switches_, &DriftSwitch::is_listening)) step.direction.copy_gradient(gradient_);
  }

  void observe(double time, View /*weights*/) override {
    for (size_t lane = 0; lane < switches_.size() && time > 0; ++lane) {
      if (switches_[lane].is_listening()) switches_[lane].observe(time, &gradient_[lane], switches_.size());
    }
  }

  void record(Vector& records) const override {
    for (const DriftSwitch& each : switches_) records.push_back(each.first_switch());
    for (const DriftSwitch& each : switches_) records.push_back(each.switches());
  }

 private:
  Rule rule_;
  std::vector<DriftSwitch> switches_;
  AlignedVector gradient_, since_, rates_, carried_;
  std::vector<char> was_searching_;
};

}  // namespace

std::unique_ptr<Transform> drift_transform(const Rule& rule, TileShape shape) {
  return std::make_unique<AnnealByDrift>(rule, shape);
}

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
