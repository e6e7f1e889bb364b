#pragma once

#include "control/sweep.hpp"

namespace sgdcast {

/// The Hamiltonian H = costate . rhs of a continuous system, and its derivatives by the controls, along a schedule.
struct Survey {
  double value = inf;
  Vector gradient;            ///< By the knots' values.
  Vector slopes, curvatures;  ///< (knot, control): the knot's share of the integrals of |H_u| and |H_uu|.
  /// For each interval between knots, what the best controls at each instant would gain. Their sum is about the gap to
  /// the local optimum.
  Vector gains;
  Matrix switching;  ///< (time, control): H_u
};

/// How far each control may sensibly move: its range, or less if the schedule keeps to a small part of that. Unless
/// `keeps_typical`, it may be less than the typical value.
Vector reaches(const std::vector<Control>& controls, const Knots& knots, bool keeps_typical = true);

/// From where the sweep's steps end, which they must do at each of `times`. `visit` is called there too.
Survey survey(Sweep& sweep, ControlledSystem& system, const std::vector<Control>& controls, const Knots& knots,
              View times = {}, const Sweep::Visitor& visit = {});

/// The knots with the intervals halved that have most to gain. Their neighbours are halved until they are at most twice
/// as long, or a switch could not cross an old knot.
Vector bisected(View times, View gains, size_t most);

}  // namespace sgdcast
