#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// A zero of the drift about which the potential rises along every axis that has noise. Its widths are two deviations.
struct Well : Spot {
  Box reach;                 ///< Holds its mass.
  bool collapses = false;    ///< The noise vanishes there too, so that the mass shrinks to a point.
  bool has_inertia = false;  ///< An axis has no noise. Crude paths then gain energy, and tell little of the bounds.
};

/// The wells of a model that does not depend on time. They are the nearest first: within `bounds`, or without them up
/// to a billion times the size of `box` away. If they have no end, only those in the box. Those that are wider than
/// `widest` along every axis may be left out.
std::vector<Well> find_wells(const DriftDiffusion& model, const Box& box, const Box& bounds, View widest = {});

/// The least that holds the box and the wells' reach.
Box box_holding(const std::vector<Well>& wells, Box box);

/// The potential along the straight way from a start to a well.
struct Way {
  double barrier = inf;  ///< The highest climb.
  double height = inf;   ///< Of the well, over the lowest place on the way.
  bool is_cut = false;   ///< By the target.
};

Way way_to(const Well& well, const DriftDiffusion& model, View start, const Condition& target = {});

/// The thin layers into which the drift presses the mass at the edges of a grid, on lines through a point.
std::vector<Spot> wall_layers(const DriftDiffusion& model, const Grid& grid, const Vector& through, double time);

}  // namespace sgdcast
