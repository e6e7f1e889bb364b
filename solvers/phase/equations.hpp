#pragma once

#include "core/schedule.hpp"
#include "sgdcast/equations.hpp"

// One weight w under momentum:  step' = momentum step + kick(w),  w' = w + step',  from a step of zero.
namespace sgdcast {

/// What it refers to must outlive it.
struct HeavyBall {
  const DriftDiffusion&
      kick;                  ///< The kick's mean as the drift, and half its variance or second moment as the diffusion.
  const Schedule& momentum;  ///< By update. Time t has that of update t + 1/2.
  const UpdateChain* chain;  ///< Whose jumps are the kicks. Null for Kramers' equation.

  bool depends_on_time() const { return kick.depends_on_time() || !momentum.is_constant(); }
  Vector breakpoints(double from, double to) const;
  /// One less the momentum. While that changes, a step has only had so long to build up.
  double friction(double time) const;
  double mass(double time) const { return (1 + momentum.at(time + 0.5)) / 2; }
};

/// dw = v dt,   mass dv = (drift - (1 - momentum) v) dt + sqrt(2 diffusion) dW.
class Kramers final : public DriftDiffusion {
 public:
  explicit Kramers(HeavyBall ball) : ball_(ball) {}

  size_t dimension() const override { return 2; }
  void coefficients(double time, View points, Span drift, Span diffusion) const override {
    bind({points.begin(), points.end()})(time, drift, diffusion);
  }
  bool depends_on_time() const override { return ball_.depends_on_time(); }
  Vector breakpoints(double from, double to) const override { return ball_.breakpoints(from, to); }
  Bound bind(Vector points) const override;

 private:
  HeavyBall ball_;
};

/// The weight alone, without inertia and at the rate over the friction. It has the same wells and temperature, and so
/// serves to lay out the weight's axis.
class Overdamped final : public DriftDiffusion {
 public:
  /// If it `builds_up`, the rate rises from the plain one as the step does.
  explicit Overdamped(HeavyBall ball, bool builds_up = false);

  size_t dimension() const override { return 1; }
  void coefficients(double time, View points, Span drift, Span diffusion) const override;
  bool depends_on_time() const override { return builds_up_ || ball_.depends_on_time(); }
  Vector breakpoints(double from, double to) const override { return ball_.breakpoints(from, to); }
  Enclosure enclose(const Box& box, double from, double to) const override;
  std::unique_ptr<DriftDiffusion> excerpt(std::span<const Box> boxes) const override;
  const DriftDiffusion& sketch() const override { return sketch_ ? *sketch_ : *this; }

 private:
  double gain(double time) const;

  HeavyBall ball_;
  bool builds_up_;
  std::unique_ptr<const Overdamped> sketch_;
  std::unique_ptr<const DriftDiffusion> own_kick_;  ///< Of an excerpt.
};

/// The same problem and the same set, for the weight and its step.
DensityProblem with_step(const DensityProblem& problem);
Condition with_step(const Condition& target);

}  // namespace sgdcast
