#pragma once

#include "ode/gaussian.hpp"
#include "sgdcast/equations.hpp"

// The rates that a simulation's steps must resolve, and that its length must outlast.
namespace sgdcast {

struct LocalRates {
  double fastest = 0;
  double slowest = 0;
};

/// At which the drift acts at that time, about the start and at the nearest minimum; also that at which the noise
/// crosses the walls.
LocalRates local_rates(const Lineariser& at, double time, const Vector& start, const GridOptions& grid);

/// At which the coefficients at the start change up to `end`, and at which a path covers that distance (inf for none).
double outside_rate(const DriftDiffusion& model, double end, View start, double distance);

/// The longest step that does not carry a path across a band or peak of the coefficients in the box unseen. Whole and
/// halved steps would both miss it, and agree.
double resolving_step(const DriftDiffusion& model, const Box& box, double end);

}  // namespace sgdcast
