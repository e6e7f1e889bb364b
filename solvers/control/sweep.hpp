#pragma once

#include <array>

#include "control/knots.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// The logarithm of the objective under a fixed discretisation, and its exact gradient by the knots' values.
///
/// A continuous system takes classical Runge-Kutta steps, and the adjoint is that of those steps. A discrete system
/// takes its own, or strides over many of them at once by a Runge-Kutta rule made for sums. If the states do not fit in
/// 160 MB, they are recomputed from checkpoints.
class Sweep {
 public:
  /// Steps end at every knot and every one of `stops`, and are at most `fineness` over the system's fastest rate along
  /// the path that these knots give. A discrete system strides only if `fineness` is positive, which is right if it is
  /// smooth in time, and only if that saves work. The system must outlive the sweep.
  Sweep(ControlledSystem& system, const Knots& knots, double end, View stops, double fineness, double floor,
        const Observer& observer);

  size_t steps() const { return steps_; }
  /// Rough count of arithmetic for one gradient.
  double cost() const { return 3.5 * evaluations_ * system_.cost(); }
  /// Where the steps end; empty for a discrete system without strides.
  const Vector& mesh() const { return mesh_; }

  /// For each interval between knots, the longest step or stride times the fastest rate there; empty if the mesh is.
  const Vector& loads() const { return loads_; }
  /// The value at the knots that chose the steps.
  double first_value(const Knots& knots) { return mesh_.empty() ? evaluate(knots.values, {}) : first_value_; }

  /// inf if the state leaves every bound. `gradient` may be empty.
  double evaluate(View values, Span gradient);

  /// After a gradient: the mean of |costate . rhs| over time, and the costates at the stops.
  double hamiltonian() const { return hamiltonian_; }
  const Matrix& costates() const { return costates_; }
  static constexpr size_t widest_record = 10'000;  ///< Components of a costate that are kept.

 private:
  struct Place {
    size_t knot;
    double share;  ///< Of the next knot.
  };

  /// Stage s is taken at begin + offsets[s], that far along the stage before.
  struct Step {
    size_t stages;
    double begin;
    std::array<double, 4> offsets, weights;
  };

  /// False if it would be too long.
  bool choose_mesh(const Knots& knots, double end, double fineness);
  Step step_at(size_t step) const;
  /// inf if the state has left every bound. It leaves the objective's gradient in `costate_`.
  double floored_objective(View x);
  double time(size_t step) const { return mesh_.empty() ? step : mesh_[step]; }
  Place place(double time);
  void set_controls(View values, Place place);
  void step_forward(size_t step, View values, Span x, double* record);
  void step_backward(size_t step, View values, const double* record, Span gradient);

  ControlledSystem& system_;
  const Observer& observer_;
  Vector times_, stops_, mesh_, loads_;
  size_t width_, steps_ = 0;
  bool is_discrete_;
  double evaluations_ = 0;  ///< Of the right-hand side in one pass.
  double floor_;
  double first_value_ = inf;
  size_t cursor_ = 0;
  double hamiltonian_ = 0;
  double work_ = 0;
  Matrix costates_;
  Vector start_, controls_, by_controls_, rate_, sum_, costate_, seed_, records_;
};

}  // namespace sgdcast
