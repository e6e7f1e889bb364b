#pragma once

#include "core/numbers.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// A model from some time on, or frozen at it.
class Retimed final : public DriftDiffusion {
 public:
  enum class Clock { runs, stands };

  /// The model must outlive it.
  Retimed(const DriftDiffusion& model, double origin, Clock clock) : model_(model), origin_(origin), clock_(clock) {}
  Retimed(std::unique_ptr<DriftDiffusion> model, double origin, Clock clock)
      : owned_(std::move(model)), model_(*owned_), origin_(origin), clock_(clock) {}

  size_t dimension() const override { return model_.dimension(); }
  bool depends_on_time() const override { return clock_ == Clock::runs && model_.depends_on_time(); }
  double cost() const override { return model_.cost(); }

  void coefficients(double time, View points, Span drift, Span diffusion) const override {
    model_.coefficients(own(time), points, drift, diffusion);
  }
  Bound bind(Vector points) const override {
    return [this, bound = model_.bind(std::move(points))](double time, Span drift, Span diffusion) {
      bound(own(time), drift, diffusion);
    };
  }
  Vector breakpoints(double from, double to) const override {
    Vector times = depends_on_time() ? model_.breakpoints(own(from), own(to)) : Vector();
    for (double& time : times) time -= origin_;
    return times;
  }
  Enclosure enclose(const Box& box, double from, double to) const override {
    return model_.enclose(box, own(from), own(to));
  }
  std::unique_ptr<DriftDiffusion> excerpt(std::span<const Box> boxes) const override {
    std::unique_ptr<DriftDiffusion> few = model_.excerpt(boxes);
    return few ? std::make_unique<Retimed>(std::move(few), origin_, clock_) : nullptr;
  }

 private:
  double own(double time) const { return clock_ == Clock::runs ? origin_ + time : origin_; }

  std::unique_ptr<DriftDiffusion> owned_;
  const DriftDiffusion& model_;
  double origin_;
  Clock clock_;
};

}  // namespace sgdcast
